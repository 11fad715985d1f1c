FROM python:3.11-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /build
COPY pyproject.toml ./
COPY requirements requirements
# It checks data, submits and reports. It never trains.
RUN python requirements/for_image.py torch dgl numba optuna-dashboard waitress > wanted.txt \
    && pip install --constraint requirements/lock.txt --requirement wanted.txt
COPY README.md ./
COPY src src
RUN pip install --no-deps . && useradd --create-home --uid 10001 moltune && install -d -o moltune /data
USER 10001
WORKDIR /home/moltune
ENV MOLTUNE_DATA_DIR=/data
ENTRYPOINT ["moltune"]
