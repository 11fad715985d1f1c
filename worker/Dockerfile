FROM python:3.11-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /build
COPY pyproject.toml ./
COPY requirements requirements
# PyPI's torch brings gigabytes of CUDA libraries; this index has the CPU build.
RUN pip install --constraint requirements/lock.txt --extra-index-url https://download.pytorch.org/whl/cpu torch \
    && python requirements/for_image.py +tools optuna-dashboard waitress matplotlib > wanted.txt \
    && pip install --constraint requirements/lock.txt --requirement wanted.txt
COPY README.md ./
COPY src src
RUN pip install --no-deps . && useradd --create-home --uid 10001 moltune
USER 10001
WORKDIR /home/moltune
ENV MOLTUNE_HEALTH_FILE=/tmp/healthy
HEALTHCHECK --interval=10s --start-period=60s CMD find "$MOLTUNE_HEALTH_FILE" -mmin -1 | grep -q .
ENTRYPOINT ["moltune", "worker"]
