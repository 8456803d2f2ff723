"""Serves plain functions as gRPC methods on a Unix socket, so that only message code is generated."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass


def serve(socket: Path, implementation: object, *services: ServiceDescriptor) -> grpc.Server:
    """Answer `ListImages` with `implementation.list_images(request, context)`, and so on."""
    server = grpc.server(ThreadPoolExecutor(max_workers=4))
    for service in services:
        handlers: dict[str, grpc.RpcMethodHandler[Any, Any]] = {}
        for method in service.methods:
            wrap: Callable[..., grpc.RpcMethodHandler[Any, Any]] = (
                grpc.unary_stream_rpc_method_handler
                if method.server_streaming
                else grpc.unary_unary_rpc_method_handler
            )
            handlers[method.name] = wrap(
                getattr(implementation, re.sub(r"\B([A-Z])", r"_\1", method.name).lower()),
                GetMessageClass(method.input_type).FromString,
                GetMessageClass(method.output_type).SerializeToString,
            )
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
    server.add_insecure_port(f"unix://{socket}")
    server.start()
    return server


def call(socket: Path, service: ServiceDescriptor, method: str, request: Message) -> Message:
    """One call on a connection of its own, which is never left over from an earlier kubelet."""
    reply = GetMessageClass(service.methods_by_name[method].output_type)
    options = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)]
    with grpc.insecure_channel(f"unix://{socket}", options) as channel:
        send: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
            f"/{service.full_name}/{method}"
        )
        return reply.FromString(send(request.SerializeToString(), timeout=10))
