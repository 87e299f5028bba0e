# From the repository's root: docker build -f deploy/Dockerfile -t online-sgd .
FROM python:3.12-slim AS build
# Add s3 for --publish, and ray for --ray: --build-arg EXTRAS=fast,s3,ray
ARG EXTRAS=fast
COPY . /source
RUN python -m venv /opt/online-sgd && /opt/online-sgd/bin/pip install --no-cache-dir "/source[$EXTRAS]"

FROM python:3.12-slim
COPY --from=build /opt/online-sgd /opt/online-sgd
RUN useradd --uid 10001 --user-group learner && install -d -o learner -g learner /data
USER 10001:10001

# The compile cache sits beside the state, so it outlives the container and the rest can be read-only.
ENV PATH=/opt/online-sgd/bin:$PATH \
    XDG_CACHE_HOME=/data/cache \
    ONLINE_SGD_STATE=/data/state \
    ONLINE_SGD_HOST=0.0.0.0
# A new Docker volume starts as a copy of /data, so the first start is already warm.
RUN python -c "from online_sgd import Model; Model(task='binary').warm()"
VOLUME /data

EXPOSE 8000
ENTRYPOINT ["online-sgd"]
CMD ["run"]
