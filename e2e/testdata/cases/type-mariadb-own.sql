-- MariaDB's UUID, INET4 and INET6, its JSON that is text, and a compressed column.
-- A correct copy shows each as SELECT does.
-- @server mariadb
CREATE TABLE hosts (id UUID PRIMARY KEY, v4 INET4, v6 INET6, facts JSON, notes TEXT COMPRESSED, n INT);
INSERT INTO hosts VALUES ('123e4567-e89b-12d3-a456-426655440000', '10.0.0.0', '2001:db8::', '{"b": 1,  "a": 2.50}', REPEAT('größe ', 200), 1),
  ('00000000-0000-0000-0000-000000000000', '0.0.0.0', '::', 'null', '', 2),
  ('ffffffff-ffff-4fff-bfff-ffffffffff00', '255.255.255.255', '::ffff:192.0.2.1', NULL, 'short', 3),
  ('018f6b5e-0000-7000-8000-000000000001', NULL, '::192.0.2.1', '[]', NULL, 4);
-- @stream
UPDATE hosts SET n = n + 10;
INSERT INTO hosts SELECT UUID(), v4, v6, facts, notes, n FROM hosts;
UPDATE hosts SET id = '123e4567-e89b-12d3-a456-426655440001', v6 = '1:0:0:2:0:0:0:3' WHERE id = '123e4567-e89b-12d3-a456-426655440000';
DELETE FROM hosts WHERE id = '00000000-0000-0000-0000-000000000000';
ALTER TABLE hosts ADD gateway INET6 DEFAULT '::1', ADD owner UUID NOT NULL;
