# Any Debian or Ubuntu image will do.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/packages/build.txt /tmp/
RUN apt-get update \
    && grep '^[a-z]' /tmp/build.txt \
    | DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends
COPY . .
RUN meson setup build --strip && meson install -C build --destdir /staged
# The packages that hold the programs' libraries, since their names change between releases.
RUN ldd /staged/usr/local/bin/* | awk '/=>/ { print "*/" $1 }' \
    | xargs dpkg-query --search | cut -d: -f1 | sort -u > /staged/packages.txt

FROM ${BASE}
LABEL org.opencontainers.image.title="qipf" \
      org.opencontainers.image.description="Tells a model-serving stack how far to trust each prediction" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /staged/packages.txt /usr/local/share/qipf/
# Of the packages' documents only the licences are kept, and nothing that only a build would read.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs apt-get install -y --no-install-recommends --no-upgrade \
        -o 'DPkg::Options::=--path-exclude=/usr/share/doc/*' \
        -o 'DPkg::Options::=--path-include=/usr/share/doc/*/copyright' \
        < /usr/local/share/qipf/packages.txt \
    && apt-get clean && rm -rf /var/lib/apt/lists/* /var/lib/dpkg/*-old /var/lib/dpkg/info/*.symbols \
    && install -d -o 65532 -g 65532 /models
COPY --from=build /staged/usr/local/bin/ /usr/local/bin/
COPY LICENSE /usr/local/share/qipf/
COPY deploy/healthcheck.sh /usr/local/bin/qipf-healthcheck

# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENV QIPFD_MODELS=/models QIPFD_LISTEN=0.0.0.0:8470
# The other two are the usual ports for QIPFD_GRPC_LISTEN and QIPFD_PROXY_LISTEN.
EXPOSE 8470 8471 8472
HEALTHCHECK --interval=10s --timeout=3s --start-period=30s CMD ["qipf-healthcheck"]
ENTRYPOINT ["qipfd"]
