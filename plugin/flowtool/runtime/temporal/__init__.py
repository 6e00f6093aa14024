"""The Temporal host. Temporal decides where and when work is done; an object store holds all that it is done on."""
