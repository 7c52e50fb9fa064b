-- Transactions in several of MariaDB's GTID domains, with other server ids and a gap in the numbers.
-- A correct copy has each once.
-- @server mariadb
CREATE TABLE visits (page INT);
INSERT INTO visits VALUES (1);
SET gtid_domain_id = 7;
INSERT INTO visits VALUES (2);
-- @stream
INSERT INTO visits VALUES (3);
SET gtid_domain_id = 7, server_id = 99;
INSERT INTO visits VALUES (4);
SET gtid_domain_id = 4000000000, gtid_seq_no = 5000000000;
INSERT INTO visits VALUES (5);
SET gtid_domain_id = 0;
DELETE FROM visits WHERE page = 2;
