-- moltune owns the database but is no superuser. moltune_reader can only SELECT.
SELECT format('CREATE ROLE %I LOGIN', name) FROM unnest(ARRAY['moltune', 'moltune_reader']) AS name
WHERE name NOT IN (SELECT rolname FROM pg_roles) \gexec
SELECT 'CREATE DATABASE moltune OWNER moltune' WHERE 'moltune' NOT IN (SELECT datname FROM pg_database) \gexec

\set writer_password `cat /secrets/writer/password`
\set reader_password `cat /secrets/reader/password`
ALTER ROLE moltune PASSWORD :'writer_password';
ALTER ROLE moltune_reader PASSWORD :'reader_password';

\connect moltune
REVOKE ALL ON DATABASE moltune FROM PUBLIC;
GRANT CONNECT ON DATABASE moltune TO moltune_reader;
ALTER DEFAULT PRIVILEGES FOR ROLE moltune GRANT SELECT ON TABLES TO moltune_reader;
