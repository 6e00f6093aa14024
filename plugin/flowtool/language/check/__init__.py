"""The checks that go beyond what is needed to compile a file. A stored run is spared them."""
