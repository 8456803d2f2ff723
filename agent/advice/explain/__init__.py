"""`explain`: reads the pods and nodes in question, and words the answer. agent.core.fit decides."""
