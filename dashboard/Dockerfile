FROM python:3.11-slim
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /build
COPY pyproject.toml ./
COPY requirements requirements
RUN python requirements/for_image.py torch dgl numba rdkit matplotlib pandas openpyxl > wanted.txt \
    && pip install --constraint requirements/lock.txt --requirement wanted.txt
COPY README.md ./
COPY src src
RUN pip install --no-deps . && useradd --create-home --uid 10001 moltune
USER 10001
WORKDIR /home/moltune
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/api/meta')"]
ENTRYPOINT ["moltune", "dashboard", "--host", "0.0.0.0"]
