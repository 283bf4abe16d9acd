# One image for the web server and every worker. Build it from the repository's root:
#   docker build --file docker/Dockerfile --tag keylore .
FROM python:3.11-slim-bookworm

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

# A layer of its own, so that a change to Keylore does not fetch PyTorch again. PyTorch brings
# its CUDA libraries, so a GPU host needs only the driver and NVIDIA's container toolkit.
COPY requirements.txt /source/
RUN pip install --requirement /source/requirements.txt

COPY pyproject.toml README.md LICENSE /source/
COPY annotate /source/annotate
COPY keylore /source/keylore
COPY mining /source/mining
COPY fixtures /source/fixtures
RUN pip install --no-deps /source

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 1000 --create-home keylore \
    && install --directory --owner keylore --group keylore --mode 700 \
        /data /data/home /data/files /data/models
ENV KEYLORE_HOME=/data/home KEYLORE_FILES=/data/files HF_HOME=/data/models PYTHONUNBUFFERED=1
# Or PyTorch compiles some GPU operators as they are first used, and the image has no C compiler.
ENV TORCH_DISABLE_NATIVE_JIT=1
# The parts of the host's driver that NVIDIA's container toolkit mounts.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000
WORKDIR /home/keylore

EXPOSE 8000
# Not urllib, which would send this through any proxy that the environment names.
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=8); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["keylore"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
