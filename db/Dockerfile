FROM postgres:17
COPY start.sh roles.sql pg_hba.conf /etc/moltune/
# A new volume takes its owner from the folder that it is mounted on.
RUN chmod -R a+rX /etc/moltune \
    && install -d -o postgres /secrets/writer /secrets/reader /var/run/postgresql \
    && install -d -o postgres -m 700 "$PGDATA"
USER postgres
HEALTHCHECK --interval=2s --retries=5 --start-period=120s CMD ["pg_isready", "--quiet", "--host", "127.0.0.1"]
ENTRYPOINT ["bash", "/etc/moltune/start.sh"]
CMD []
