"""Workflow tests: the cases in `NAME.test.yaml`, run with mocks and a virtual clock."""
