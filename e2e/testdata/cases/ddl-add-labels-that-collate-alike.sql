-- Outside strict mode a SET or ENUM may have labels that its collation holds equal, and a default then means the first of them.
-- A correct copy shows in old rows the label that the server stored.
CREATE TABLE menus (id INT PRIMARY KEY) DEFAULT CHARSET utf8mb4;
INSERT INTO menus VALUES (1);
-- @may-reread
-- @stream
SET sql_mode = '';
ALTER TABLE menus ADD tags SET('e', 'a', 'é') DEFAULT 'é,a', ADD kind ENUM('e', 'é') DEFAULT 'é';
