ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin bellows
ENV BINARY=/source/target/release/bellows ROOT=/image
# The whole image: the program under its four names, the libraries that it links, and the public authorities.
RUN install -D --strip "$BINARY" "$ROOT/usr/bin/bellows" \
    && ln -s bellows "$ROOT/usr/bin/cluster-autoscaler" \
    && ln -s bellows "$ROOT/usr/bin/cluster-autoscaler-operator" \
    && ln -s usr/bin/bellows "$ROOT/cluster-proportional-autoscaler" \
    && cp --parents --dereference $(ldd "$BINARY" | grep -o '/[^ ]*') /etc/ssl/certs/ca-certificates.crt "$ROOT"

FROM scratch
COPY --from=build /image /
COPY LICENSE /licenses/
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["bellows"]
