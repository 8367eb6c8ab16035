# From the root of a clone, with EXTRA set to cuda, to tpu, or to nothing for a CPU:
#   docker build --file launch/Dockerfile --build-arg EXTRA=cuda --tag fairjax .
# JAX's wheels bring CUDA and the TPU runtime, so the host needs only its driver.
FROM python:3.14-slim

ARG EXTRA=cuda
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY configs configs
COPY fairjax fairjax
RUN pip install --no-cache-dir ".[gcs,tensorboard${EXTRA:+,$EXTRA}]"

# GKE mounts the GPU driver in /usr/local/nvidia.
ENV FAIRJAX_CACHE_DIR=/cache \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1
WORKDIR /job
# With no shell in between, SIGTERM reaches Python and arguments stay as they are.
ENTRYPOINT ["python", "-m", "fairjax.main"]
