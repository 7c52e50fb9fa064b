-- Vectors of several lengths, with a text column after them, and one that is added later.
-- A correct copy holds the stored bytes, which are little-endian floats.
-- @server 9
CREATE TABLE embeddings (id INT PRIMARY KEY, v VECTOR(3), label VARCHAR(20) CHARACTER SET latin1, wide VECTOR);
INSERT INTO embeddings VALUES (1, STRING_TO_VECTOR('[1, -2.5, 3e38]'), 'café', STRING_TO_VECTOR(CONCAT('[', REPEAT('0.1,', 2047), '7]'))),
  (2, STRING_TO_VECTOR('[0]'), '', NULL), (3, NULL, NULL, NULL);
-- @stream
INSERT INTO embeddings SELECT id + 10, v, label, wide FROM embeddings;
ALTER TABLE embeddings ADD later VECTOR(2) AFTER id;
UPDATE embeddings SET v = STRING_TO_VECTOR('[4, 5, 6]'), later = STRING_TO_VECTOR('[7, 8]') WHERE id IN (2, 12);
DELETE FROM embeddings WHERE id IN (3, 13);
