import os

import hypothesis
import pytest

# Set before JAX is imported. Commands that tests start see one device, unless they ask for more.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
# Optimising tiny programs would take half of the suite's time. The quick start keeps it.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")

import jax

jax.config.update("jax_num_cpu_devices", 4)
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["FAIRJAX_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
