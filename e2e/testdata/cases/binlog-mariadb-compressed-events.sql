-- MariaDB compresses rows and statements event by event.
-- A correct copy takes both from the binlog.
-- @server mariadb
CREATE TABLE pages (id INT PRIMARY KEY, body MEDIUMTEXT);
INSERT INTO pages VALUES (1, 'one'), (2, 'two');
-- @stream
SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;
INSERT INTO pages VALUES (3, REPEAT('three ', 20000)), (4, 'four, and long enough');
ALTER TABLE pages ADD views INT AFTER id;
UPDATE pages SET body = CONCAT(body, ' and more'), views = id;
DELETE FROM pages WHERE id IN (1, 4);
SET GLOBAL log_bin_compress = DEFAULT, GLOBAL log_bin_compress_min_len = DEFAULT;
