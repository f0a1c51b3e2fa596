FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 hopscope \
    && install -d -o hopscope -m 700 /data
COPY --from=build /source/target/release/hopscope /usr/local/bin/
USER hopscope
WORKDIR /data
# Off loopback every request needs a key, and the first start prints one.
ENV HOPSCOPE_HOST=0.0.0.0 HOPSCOPE_DATA=/data
VOLUME /data
EXPOSE 4317 4318
ENTRYPOINT ["hopscope"]
CMD ["serve"]
