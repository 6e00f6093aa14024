"""Getting a project ready: examples, trust, logins and the doctor."""
