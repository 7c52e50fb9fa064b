CREATE DATABASE shop
CREATE TABLE shop.items (id INT PRIMARY KEY, name VARCHAR(9), doc JSON)
CREATE TABLE shop.notes (line INT) ENGINE = MyISAM
CREATE TABLE shop.other (id INT)
INSERT INTO shop.items VALUES (1, 'one', '{"a": 1}'), (2, 'two', NULL)
INSERT INTO shop.other VALUES (1)
XA START 'kept'
UPDATE shop.items SET name = 'uno' WHERE id = 1
XA END 'kept'
XA PREPARE 'kept'
XA START 'undone'
DELETE FROM shop.items WHERE id = 2
XA END 'undone'
XA PREPARE 'undone'
XA ROLLBACK 'undone'
XA COMMIT 'kept'
BEGIN
INSERT INTO shop.items VALUES (3, 'three', NULL)
SAVEPOINT `Half way`
INSERT INTO shop.items VALUES (4, 'undone', NULL)
INSERT INTO shop.notes VALUES (7)
ROLLBACK TO `half way`
COMMIT
ALTER TABLE shop.items RENAME COLUMN name TO label, DROP doc, MODIFY id BIGINT
SET gtid_next = '3e11fa47-71ca-11e1-9e33-c80aa9429562:tagged:1', binlog_transaction_compression = ON
INSERT INTO shop.items VALUES (5, 'packed')
SET gtid_next = 'AUTOMATIC', binlog_transaction_compression = OFF
TRUNCATE shop.notes
DELETE FROM shop.items WHERE id = 2
SET binlog_format = STATEMENT
INSERT INTO shop.notes VALUES (8)
DROP TABLE shop.items
