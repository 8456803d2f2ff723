"""Which GPU sits next to which NIC: the types, the reasoning, and the form published in the NRT."""
