-- Every way to spell a type.
CREATE TABLE ints (a INT1, b INT2, c INT3, d INT4, e INT8, f MIDDLEINT, g INTEGER(5) ZEROFILL, h BOOL, i BOOLEAN, j SERIAL, k TINYINT(1) SIGNED, l YEAR(4), m BIT, n BIT(64), o SQL_TSI_YEAR);
CREATE TABLE reals (a DEC, b NUMERIC(5), c FIXED(7,3) UNSIGNED, d FLOAT(24), e FLOAT(25), f FLOAT(7,2), g REAL, h DOUBLE PRECISION(9,3), i FLOAT4, j FLOAT8, k DECIMAL(0), l DECIMAL(65,30), m FLOAT(5,0));
SET sql_mode = 'REAL_AS_FLOAT';
CREATE TABLE real_as_float (a REAL, b REAL(6,2));
SET sql_mode = '';
CREATE TABLE oversized (a VARCHAR(70000), b VARBINARY(70000), c VARCHAR(20000), d VARCHAR(70000) CHARSET latin1);
SET sql_mode = 'STRICT_TRANS_TABLES';
CREATE TABLE chars (a CHAR, b CHARACTER(4), c CHAR VARYING(5), d NATIONAL CHAR(2), e NCHAR, f NVARCHAR(3), g NATIONAL CHARACTER VARYING(3), h NCHAR VARCHAR(3), i NATIONAL VARCHAR(2), j VARCHARACTER(2), k CHAR(0), l NCHAR(2) BINARY);
CREATE TABLE attributes (a CHAR(2) BYTE, b CHAR(2) ASCII, c CHAR(2) UNICODE, d CHAR(2) BINARY, e CHAR(2) ASCII BINARY, f CHAR(2) BINARY CHARSET latin1, g VARCHAR(2) CHARACTER SET binary, h TEXT CHAR SET 'binary', i BINARY, j CHAR(2) COLLATE `binary`);
CREATE TABLE large (a LONG, b LONG VARCHAR, c LONG VARBINARY, d TEXT(63), e TEXT(64), f TEXT(255) CHARSET latin1, g TEXT(20000), h BLOB(255), i BLOB(256), j BLOB(16777216), k TEXT(0), l TINYTEXT, m JSON);
CREATE TABLE collated (a CHAR(2) COLLATE latin1_german1_ci, b CHAR(2) CHARSET utf8 COLLATE utf8_bin, c CHAR(2) NOT NULL COLLATE utf8mb4_general_ci, d CHAR(2) CHARSET latin1, e CHAR(2), f CHAR(2) BINARY) COLLATE = latin1_bin;
CREATE TABLE all_binary (a CHAR(2), b TEXT, c ENUM('a ', 'b'), d CHAR(2) CHARSET ascii) CHARSET binary;
CREATE TABLE legacy (a CHAR(2) CHARSET sjis, b CHAR(2) CHARSET gbk, c CHAR(2) CHARSET euckr, d CHAR(2) CHARSET hp8, e CHAR(2) CHARSET tis620, f CHAR(2) CHARSET latin5, g CHAR(2) CHARSET dec8, h CHAR(2) CHARSET utf32, i TEXT(100) CHARSET ujis);
CREATE TABLE times (a DATE, b TIME(3), c DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE NOW(6), d TIMESTAMP NULL, e TIMESTAMP(2) NOT NULL DEFAULT LOCALTIME(2), f DATE DEFAULT '2020-01-01');
CREATE TABLE shapes (a GEOMETRY, b POINT NOT NULL, c LINESTRING, d POLYGON, e MULTIPOINT, f MULTILINESTRING, g MULTIPOLYGON, h GEOMETRYCOLLECTION, SPATIAL KEY (b));
CREATE TABLE located (a POINT NOT NULL SRID 4326, b GEOMCOLLECTION);
CREATE TABLE labels (a ENUM('won''t', 'a,b', 'x)y', 'back\\slash', "dou""ble", 'tab\there', 'pad  ', ' lead', '', 'new\nline', 'per\%cent'), b SET('größe', 'it\'s'), c ENUM('été') CHARSET latin1, d ENUM('🙂', 'what?'), e ENUM('да') CHARSET cp1251, f ENUM('数') CHARSET gbk, g ENUM('é') CHARSET ucs2);
CREATE TABLE hex_labels (a ENUM(x'61', 0x6263, b'01100100'), b ENUM(x'e9') CHARSET latin1, c SET(0xC3A9), d ENUM(x'ff', 'a') CHARSET binary);
CREATE TABLE lost_labels (a ENUM('数', 'b') CHARSET latin1, b ENUM('🙂', 'b') CHARSET utf8);
CREATE TABLE computed (a INT, b INT AS (a + 1), c VARCHAR(9) GENERATED ALWAYS AS (CONCAT(a, ')', '\'')) STORED, d INT AS ((a) * (2)) VIRTUAL COMMENT 'x');
CREATE TABLE decorated (a INT INVISIBLE COLUMN_FORMAT FIXED STORAGE DISK SECONDARY_ENGINE_ATTRIBUTE '{}', b INT CONSTRAINT positive CHECK (b > 0) NOT ENFORCED NOT NULL, c JSON DEFAULT (JSON_ARRAY()), d INT DEFAULT -1 VISIBLE, e CHAR(4) DEFAULT _latin1'a' 'b', f DOUBLE DEFAULT .5e-3);
-- Names, quotes and comments.
CREATE TABLE `order` (`key` INT KEY, `net price` INT, `tick``mark` INT, größe INT, 2nd INT, 1e INT, 0xg INT, a$ INT, date DATE, text TEXT, comment INT COMMENT 'PRIMARY KEY', period INT, vector INT);
CREATE TABLE shop.select (a INT);
CREATE TABLE shop.1e3 (a INT);
CREATE /* one */ TABLE/**/commented (a INT /*!50100 NOT NULL */, /*!99999 b INT, */ c INT /*! UNSIGNED */ /*+ hint */) # the end
SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES';
ALTER TABLE "order" ADD "se""lect" ENUM('c:\', 'x') COMMENT 'ends in \', CHANGE "2nd" "second place" INT;
CREATE TABLE selected AS SELECT * FROM "order"; -- MySQL 8
SET sql_mode = '', explicit_defaults_for_timestamp = OFF;
CREATE TABLE stamps (a TIMESTAMP, b TIMESTAMP, c TIMESTAMP NULL);
CREATE TABLE unstamped (id INT);
INSERT INTO unstamped VALUES (1);
ALTER TABLE unstamped ADD a TIMESTAMP; -- rewrites
ALTER TABLE unstamped ADD b TIMESTAMP, ADD c TIMESTAMP NULL;
CREATE TABLE embedded (id INT, a VECTOR(2), b VECTOR); -- MySQL 9
INSERT INTO embedded VALUES (1, STRING_TO_VECTOR('[1,2]'), NULL); -- MySQL 9
ALTER TABLE embedded MODIFY a VECTOR(8), ADD c VECTOR(3) FIRST; -- MySQL 9
