# docker buildx build --platform linux/amd64,linux/arm64 --tag REGISTRY/topology-agent:0.1.0 --push .
# The base has glibc, because NVML is loaded from the host's driver.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY hack/requirements/runtime.txt ./
RUN python -m venv --without-pip /opt/topology-agent \
    && pip --python /opt/topology-agent/bin/python install --no-deps --only-binary :all: -r runtime.txt
COPY pyproject.toml README.md ./
COPY agent agent
RUN pip --python /opt/topology-agent/bin/python install --no-deps .

FROM ${BASE}
# The base ships no bytecode, and on a read-only root every start would compile the standard library again.
RUN pip uninstall --yes --quiet pip setuptools wheel \
    && python -m compileall -q -x '/(tests?|idlelib|lib2to3|site-packages)/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/topology-agent /opt/topology-agent
ENV PATH=/opt/topology-agent/bin:/usr/local/bin:/usr/bin:/bin
LABEL org.opencontainers.image.title=topology-agent
# The chart runs the updater as root, who owns the kubelet's socket. Nothing else needs to be.
USER 65534:65534
ENTRYPOINT ["topology-agent"]
