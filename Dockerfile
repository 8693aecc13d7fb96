# One image for the head, the workers and the submitter of a Ray cluster:
#   docker build --tag my-registry/chainforest:0.1.0 .
# On Linux, torch brings its own CUDA libraries, so a node needs only NVIDIA's driver: 580 or later.
FROM python:3.11-slim

# GKE mounts the node's driver here, and leaves it to the image to look there.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64

# LightGBM loads OpenMP, and KubeRay's health probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/chainforest
RUN pip install --no-cache-dir --constraint /opt/chainforest/constraints.txt /opt/chainforest

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
