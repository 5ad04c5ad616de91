# The builder needs Python 3.11 for the notices. The runtime image needs /bin/sh, and a C library
# no older than the builder's.
ARG BUILDER_IMAGE=docker.io/library/rust:1.95-bookworm
ARG GO_IMAGE=docker.io/library/golang:1.26-bookworm
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${GO_IMAGE} AS hcl
WORKDIR /src
COPY client-sdk/go client-sdk/go
COPY client-sdk/hcl client-sdk/hcl
RUN CGO_ENABLED=0 GOMODCACHE=/go/pkg/mod \
    go build -C client-sdk/hcl -trimpath -ldflags='-s -w' -o /src/resmon-hcl

FROM ${BUILDER_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked --package resmon

# The notices are read from both toolchains, and from the sources that they fetched.
FROM build AS notices
COPY --from=hcl /usr/local/go /usr/local/go
COPY --from=hcl /go/pkg/mod /go/pkg/mod
RUN PATH="$PATH:/usr/local/go/bin" GOMODCACHE=/go/pkg/mod PYTHONPATH=packaging \
    python3 -m resmon_packaging.notices >THIRD-PARTY-NOTICES.txt

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /src/target/release/resmon /usr/local/bin/resmon
COPY --from=hcl /src/resmon-hcl /usr/local/bin/resmon-hcl
COPY --from=notices /src/LICENSE /src/THIRD-PARTY-NOTICES.txt /usr/local/share/doc/resmon/
RUN mkdir -p /var/lib/resmon \
    && chown 65532:65532 /var/lib/resmon \
    && chmod 700 /var/lib/resmon \
    && echo 'resmon:x:65532:65532::/var/lib/resmon:/bin/false' >>/etc/passwd \
    && echo 'resmon:x:65532:' >>/etc/group

# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
WORKDIR /var/lib/resmon
VOLUME /var/lib/resmon

# Loopback suits a sidecar. To serve other hosts, set RESMON_LISTEN and a certificate, and point
# RESMON_ADDR, which the health check uses, at the https:// address.
# RESMON_STORE is left unset: a default would keep state on a volume that goes with the container.
ENV RESMON_HOME=/var/lib/resmon \
    RESMON_LISTEN=127.0.0.1:7420 \
    RESMON_ADDR=http://127.0.0.1:7420 \
    RESMON_LOG_FORMAT=json
EXPOSE 7420

HEALTHCHECK --interval=10s --timeout=15s --start-period=30s CMD ["resmon", "status"]
ENTRYPOINT ["resmon"]
CMD ["serve"]
