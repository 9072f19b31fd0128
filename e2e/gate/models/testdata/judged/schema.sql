create table orders (id int primary key, status text not null);
create table refunds (order_id int not null references orders, amount int not null check (amount <= 100));
insert into orders values (1, 'paid'), (2, 'shipped');
