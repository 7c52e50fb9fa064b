-- What applications and their frameworks send. None of it changes old values.
CREATE TABLE users (id INT UNSIGNED NOT NULL AUTO_INCREMENT, email VARCHAR(100) NOT NULL, state ENUM('new', 'active') NOT NULL DEFAULT 'new', roles SET('a', 'b'), bio TEXT, photo BLOB, score DECIMAL(6,2), flags BIT(3), code CHAR(2), token VARBINARY(8), seen TIMESTAMP NULL, created DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP, lower_email VARCHAR(200) AS (LOWER(email)), PRIMARY KEY (id)) DEFAULT CHARSET = utf8;
INSERT INTO users (email, state, roles, bio, photo, score, flags, code, token, seen) VALUES ('Zoë@a', 'active', 'a,b', 'é ', 'x', 1.5, 5, 'a', 'b', NOW()), ('b', 'new', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
ALTER TABLE `users` ADD `age` int, ADD `admin` tinyint(1) DEFAULT FALSE NOT NULL AFTER `email`, ADD `plan` varchar(20) DEFAULT 'free' NOT NULL COMMENT 'tier';
ALTER TABLE users ADD COLUMN t1 TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, ADD t2 TIMESTAMP(3) NULL DEFAULT NOW(3) ON UPDATE NOW(3), ADD t3 DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6), ADD t4 DATETIME DEFAULT LOCALTIME();
ALTER TABLE users ADD t5 DATETIME(2) DEFAULT NOW(2), ADD t6 TIMESTAMP NULL DEFAULT NOW(), ALGORITHM = COPY;
ALTER TABLE users ADD e1 TEXT NOT NULL DEFAULT (''), ADD e2 TEXT DEFAULT (''), ADD e3 JSON DEFAULT (JSON_ARRAY()), ADD e4 JSON NOT NULL DEFAULT ('{}'), ADD e5 INT DEFAULT (-1), ADD e6 BLOB DEFAULT ('ab'), ADD e7 DATETIME DEFAULT (NOW());
ALTER TABLE users ADD e8 INT DEFAULT (1 + 1); -- rewrites
ALTER TABLE `users` ALTER COLUMN `plan` DROP DEFAULT;
ALTER TABLE users DROP COLUMN age, DROP t1, DROP t2;
ALTER TABLE users CHANGE bio about TEXT;
ALTER TABLE users RENAME COLUMN photo TO picture;
ALTER TABLE users MODIFY admin TINYINT(1) NOT NULL DEFAULT 0 FIRST, MODIFY seen TIMESTAMP NULL AFTER id;
ALTER TABLE users MODIFY email VARCHAR(190) NOT NULL COMMENT 'login', MODIFY id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT;
ALTER TABLE users MODIFY about MEDIUMTEXT, MODIFY score DECIMAL(12,4), MODIFY flags BIT(16), MODIFY code VARCHAR(8), MODIFY token BLOB, MODIFY seen TIMESTAMP(6) NULL, MODIFY created DATETIME(3) NULL, MODIFY plan TEXT, MODIFY admin INT;
ALTER TABLE users MODIFY state ENUM('new', 'active', 'gone') NOT NULL DEFAULT 'new', MODIFY roles SET('a', 'b', 'c'), ALGORITHM = INPLACE, LOCK = NONE;
ALTER TABLE users MODIFY admin INT NOT NULL;
ALTER TABLE users ADD UNIQUE KEY by_email (email), ADD INDEX (state, created DESC), ALGORITHM = DEFAULT, LOCK = DEFAULT;
CREATE INDEX `users_code_like` ON `users` (`code`) COMMENT 'x';
CREATE FULLTEXT INDEX words ON users (about);
DROP INDEX words ON users;
ALTER TABLE users RENAME INDEX by_email TO login;
ALTER TABLE users DROP PRIMARY KEY, ADD PRIMARY KEY (id, email);
ALTER TABLE users COMMENT 'people', AUTO_INCREMENT = 1000, ROW_FORMAT = DYNAMIC;
ALTER TABLE users ADD CONSTRAINT positive CHECK (score >= 0);
ALTER TABLE users DROP lower_email;
ALTER TABLE users CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci;
ALTER TABLE users MODIFY code VARCHAR(8) COLLATE utf8mb4_bin;
ALTER TABLE users ENGINE = InnoDB;
SET sql_mode = '';
ALTER TABLE users MODIFY code VARCHAR(300) COLLATE utf8mb4_bin, MODIFY admin BIGINT NOT NULL, MODIFY state ENUM('new', 'active', 'gone', 'back') NOT NULL, MODIFY about LONGTEXT, MODIFY token LONGBLOB;
-- gh-ost.
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,STRICT_ALL_TABLES';
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(9));
INSERT INTO t VALUES (1, 'a');
ALTER /* gh-ost */ TABLE `shop`.`t` add column quick int, ALGORITHM=INSTANT;
drop /* gh-ost */ table if exists `shop`.`_t_ghc`;
create /* gh-ost */ table `shop`.`_t_ghc` (
  id bigint unsigned auto_increment,
  last_update timestamp not null DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  hint varchar(64) charset ascii not null,
  value varchar(4096) charset ascii not null,
  primary key(id),
  unique key hint_uidx(hint)
) auto_increment=256 comment='gh-ost changelog';
create /* gh-ost */ table `shop`.`_t_gho` like `shop`.`t`;
alter /* gh-ost */ table `shop`.`_t_gho` add column n int not null default 3, modify v varchar(20);
alter /* gh-ost */ table `shop`.`_t_gho` AUTO_INCREMENT=2;
analyze /* gh-ost */ table `shop`.`_t_gho`;
create /* gh-ost */ table `shop`.`_t_del` (
  id int auto_increment primary key
) engine=InnoDB comment='ghost-cut-over-sentry';
drop /* gh-ost */ table if exists `shop`.`_t_del`;
rename /* gh-ost */ table `shop`.`t` to `shop`.`_t_del`, `shop`.`_t_gho` to `shop`.`t`;
alter /* gh-ost */ table `shop`.`t` rename `_t_gho`;
alter /* gh-ost */ table `shop`.`_t_del` rename `t`;
drop /* gh-ost */ table if exists `shop`.`_t_ghc`;
-- pt-online-schema-change, with both ways to carry foreign keys over.
CREATE TABLE child (id INT PRIMARY KEY, t INT, CONSTRAINT fk FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE);
INSERT INTO child VALUES (1, 1);
CREATE TABLE `shop`.`_t_new` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `v` varchar(9) DEFAULT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4;
ALTER TABLE `shop`.`_t_new` ADD COLUMN n INT;
CREATE TRIGGER `pt_osc_shop_t_del` AFTER DELETE ON `shop`.`t` FOR EACH ROW BEGIN DECLARE CONTINUE HANDLER FOR 1146 begin end; DELETE IGNORE FROM `shop`.`_t_new` WHERE `shop`.`_t_new`.`id` <=> OLD.`id`; END;
CREATE TRIGGER `pt_osc_shop_t_ins` AFTER INSERT ON `shop`.`t` FOR EACH ROW REPLACE INTO `shop`.`_t_new` (`id`, `v`) VALUES (NEW.`id`, NEW.`v`);
INSERT LOW_PRIORITY IGNORE INTO `shop`.`_t_new` (`id`, `v`) SELECT `id`, `v` FROM `shop`.`t` LOCK IN SHARE MODE /*pt-online-schema-change 7 copy table*/;
ANALYZE TABLE `shop`.`_t_new` /* pt-online-schema-change */;
RENAME TABLE `shop`.`t` TO `shop`.`_t_old`, `shop`.`_t_new` TO `shop`.`t`;
ALTER TABLE `shop`.`child` DROP FOREIGN KEY `fk`, ADD CONSTRAINT `_fk` FOREIGN KEY (`t`) REFERENCES `shop`.`t` (`id`) ON DELETE CASCADE;
DROP TABLE IF EXISTS `shop`.`_t_old`;
DROP TRIGGER IF EXISTS `shop`.`pt_osc_shop_t_del`;
CREATE TABLE `shop`.`_t_new` LIKE t;
SET foreign_key_checks = 0;
DROP TABLE IF EXISTS `shop`.`t`;
RENAME TABLE `shop`.`_t_new` TO `shop`.`t`;
