insert into shop_order (item, cents, status) values
  ('Kettle', 3900, 'refunded'), ('Teapot', 2400, 'paid'), ('Mug', 900, 'paid'), ('Tray', 1500, 'paid');
