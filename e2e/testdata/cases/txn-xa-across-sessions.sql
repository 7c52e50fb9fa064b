-- XA transactions whose sessions end once they are prepared, and which another session commits or rolls back.
-- A correct copy shows only the committed work.
CREATE TABLE wallets (id INT PRIMARY KEY, coins INT);
INSERT INTO wallets VALUES (1, 100), (2, 200), (3, 300), (4, 400), (5, 500);
-- @stream
XA START 'gone-undone';
INSERT INTO wallets VALUES (6, 600);
UPDATE wallets SET coins = 0 WHERE id = 1;
DELETE FROM wallets WHERE id = 2;
XA END 'gone-undone';
XA PREPARE 'gone-undone';
connect;
XA START 'gone-kept', 'left', 7;
UPDATE wallets SET coins = 333 WHERE id = 3;
XA END 'gone-kept', 'left', 7;
XA PREPARE 'gone-kept', 'left', 7;
connect;
XA START 'gone-kept', 'right', 7;
UPDATE wallets SET coins = 444 WHERE id = 4;
XA END 'gone-kept', 'right', 7;
XA PREPARE 'gone-kept', 'right', 7;
connect;
INSERT INTO wallets VALUES (7, 700);
XA COMMIT 'gone-kept', 'right', 7;
XA ROLLBACK 'gone-undone';
XA COMMIT 'gone-kept', 'left', 7;
XA START 'gone-quick';
DELETE FROM wallets WHERE id = 5;
XA END 'gone-quick';
XA COMMIT 'gone-quick' ONE PHASE;
