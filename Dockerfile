FROM python:3.15-slim AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ONLY_BINARY=:all: \
    PATH=/opt/settlewatch/bin:$PATH
WORKDIR /source
COPY constraints.txt ./
# The default build of torch brings gigabytes of GPU libraries.
RUN python -m venv /opt/settlewatch \
    && /opt/settlewatch/bin/pip install --constraint constraints.txt --no-deps \
        --index-url https://download.pytorch.org/whl/cpu torch
COPY pyproject.toml README.md LICENSE ./
COPY settlewatch settlewatch
RUN pip install --constraint constraints.txt ".[lstm,cluster]"

FROM python:3.15-slim
RUN groupadd --gid 10001 settlewatch \
    && useradd --uid 10001 --gid 10001 --no-create-home settlewatch \
    && install -d -o settlewatch -g settlewatch /site
COPY --from=build /opt/settlewatch /opt/settlewatch
# Compose may run it as another user, who has no name or home here.
ENV PATH=/opt/settlewatch/bin:$PATH HOME=/tmp USER=settlewatch PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /site
ENTRYPOINT ["settlewatch"]
CMD ["run", "/site"]
