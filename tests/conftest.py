from hypothesis import HealthCheck, settings

# Seeded, so that a failure repeats; no deadline, since a first example may compile a kernel.
settings.register_profile(
    "eigencut",
    derandomize=True,
    deadline=None,
    max_examples=20,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("eigencut")
