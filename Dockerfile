# `sensevox serve` in a container. docs/service.md says how to run it.

FROM rust:1-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin sensevox

FROM debian:trixie-slim
# Mesa drives AMD and Intel GPUs. NVIDIA's container toolkit brings that driver, which needs libegl1 and libxext6.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates curl ffmpeg libegl1 libvulkan1 libxext6 mesa-vulkan-drivers \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home sensevox \
    && install --directory --owner sensevox --group sensevox /models
COPY --from=build /source/target/release/sensevox /usr/local/bin/
ENV SENSEVOX_MODELS=/models SENSEVOX_CACHE=/models/.vulkan NVIDIA_DRIVER_CAPABILITIES=graphics,utility
USER 10001
VOLUME /models
EXPOSE 8040 10300
# The first start downloads a model.
HEALTHCHECK --start-period=15m --timeout=10s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8040/health"]
ENTRYPOINT ["sensevox", "serve", "--host", "0.0.0.0"]
