from hypothesis import HealthCheck, settings

_SEEDED = {"derandomize": True, "deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, **_SEEDED)
settings.register_profile("long", max_examples=5000, **_SEEDED)
settings.load_profile("quick")
