# From the repository's root: docker build -f deploy/Dockerfile -t tensormeta .
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# Naming the target keeps the flag away from build scripts and macros, which cannot be linked statically.
RUN target=$(rustc --print host-tuple) \
    && RUSTFLAGS='-C target-feature=+crt-static' cargo build --release --locked --bin tensormeta --target "$target" \
    && mkdir -p /out/data \
    && mv "target/$target/release/tensormeta" /out/ \
    && rm -rf target

FROM scratch
# To verify PostgreSQL's certificate.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/tensormeta /tensormeta
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
WORKDIR /data
VOLUME /data
# This is beyond loopback, so the server starts only with TENSORMETA_TOKEN_FILE, client certificates or TENSORMETA_NO_AUTH.
ENV TENSORMETA_LISTEN=0.0.0.0:50051 TENSORMETA_STORE=sqlite:/data/tensormeta.db
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["/tensormeta", "health"]
ENTRYPOINT ["/tensormeta"]
CMD ["serve"]
