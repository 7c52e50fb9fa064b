-- A shop opens with five orders.
CREATE DATABASE shop;
CREATE TABLE shop.products (name VARCHAR(40) PRIMARY KEY, price DECIMAL(8,2) NOT NULL);
CREATE TABLE shop.orders (
  id INT PRIMARY KEY, product VARCHAR(40) NOT NULL, quantity INT NOT NULL, total DECIMAL(10,2) NOT NULL,
  status ENUM('new', 'paid', 'shipped') NOT NULL DEFAULT 'new');
INSERT INTO shop.products VALUES
  ('Stoneware mug', 14.50), ('Linen apron', 32.00), ('Cast-iron pan', 58.90), ('Oak spoon', 6.25);
INSERT INTO shop.orders (id, product, quantity, total) VALUES
  (1001, 'Stoneware mug', 2, 29.00), (1002, 'Linen apron', 1, 32.00), (1003, 'Cast-iron pan', 1, 58.90),
  (1004, 'Oak spoon', 4, 25.00), (1005, 'Stoneware mug', 1, 14.50);

-- Two orders are paid, and one grows.
UPDATE shop.orders SET status = 'paid' WHERE id IN (1001, 1002);
UPDATE shop.orders SET quantity = 6, total = 37.50 WHERE id = 1004;

-- One is cancelled, one ships, and a new one arrives.
DELETE FROM shop.orders WHERE id = 1003;
UPDATE shop.orders SET status = 'shipped' WHERE id = 1001;
INSERT INTO shop.orders (id, product, quantity, total) VALUES (1006, 'Cast-iron pan', 2, 117.80);
