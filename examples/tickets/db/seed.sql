insert into tickets (id, customer, show, price) values
  (1, 'ana', 'Hamlet', 40),
  (2, 'ben', 'Hamlet', 40),
  (3, 'ben', 'Cats', 65);
