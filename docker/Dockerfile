# From the project's root: docker build -f docker/Dockerfile -t correlay .
FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin correlay \
    && install --strip target/release/correlay /correlay \
    && mkdir -p /state/data

# The C library and root certificates; no shell and no package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /correlay /usr/local/bin/correlay
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /state/data /data
COPY LICENSE-MIT LICENSE-APACHE /usr/share/doc/correlay/
USER 65532:65532
# An address that is not loopback needs CORRELAY_TOKEN.
ENV CORRELAY_DATA=/data CORRELAY_LISTEN=0.0.0.0:7411
VOLUME /data
EXPOSE 7411
ENTRYPOINT ["/usr/local/bin/correlay"]
CMD ["serve", "/models"]
