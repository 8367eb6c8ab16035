"""Settings of every test and of the commands that it starts. Most of their time is compilation."""

import gc
import os

import hypothesis
import pytest

_DEFAULTS = {
    "JAX_PLATFORMS": "cpu",
    # Optimising tiny programs would take half of the suite's time. The quick start keeps it.
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "JAX_TRACEBACK_IN_LOCATIONS_LIMIT": "0",
    # Each core has a worker already, and idle threads of these libraries spin.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # The tests of ImageNet's weights take them from the cache, or are skipped.
    "HF_HUB_OFFLINE": "1",
}
os.environ.update(_DEFAULTS | os.environ)  # Before JAX or NumPy is imported.
gc.set_threshold(200_000)  # As the command does.

import jax  # noqa: E402

# Commands that tests start see one device, unless they ask for more.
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
    """Each worker has its own data, and all share their compiled programs."""
    from fairjax.data.cache import cache_compilations

    os.environ["FAIRJAX_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    own = tmp_path_factory.getbasetemp()
    compiled = str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "compiled")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = compiled
    jax.config.update("jax_compilation_cache_dir", compiled)
    cache_compilations()


@pytest.fixture
def optimized():
    """For a test that spends longer running its programs than compiling them. Not for images."""
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
