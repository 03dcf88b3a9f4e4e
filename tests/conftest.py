from hypothesis import HealthCheck, Phase, settings

_SEEDED = {"derandomize": True, "deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, **_SEEDED)
settings.register_profile("long", max_examples=5000, phases=[Phase.generate], **_SEEDED)
settings.load_profile("quick")
