-- Twenty made-up members. Two share a name, one has paid off her loan, and one has overpaid.
insert into accounts (id, owner, email, balance, monthly_payment) values
  ('A-1001', 'Marisol Quintero', 'marisol.quintero@example.com',    842.17, 120.00),
  ('A-1002', 'Desmond Achebe',   'desmond.achebe@example.com',     3190.55, 215.40),
  ('A-1003', 'Ingrid Halvorsen', 'ingrid.halvorsen@example.com',    467.83,  85.00),
  ('A-1004', 'Tobias Halvorsen', 'tobias.halvorsen@example.com',    918.26, 142.75),
  ('A-1005', 'Yuna Seok',        'yuna.seok@example.com',             0.00,   0.00),
  ('A-1006', 'Rafael Monteiro',  'rafael.monteiro@example.com',   12480.00, 389.12),
  ('A-1007', 'Noor Haddad',      'noor.haddad@example.com',         -36.45,   0.00),
  ('A-1008', 'Callum Brodie',    'callum.brodie@example.com',      2275.90, 178.35),
  ('A-1009', 'Anjali Deshmukh',  'anjali.deshmukh@example.com',     653.48,  96.25),
  ('A-1010', 'Sam Whitlock',     'sam.whitlock@example.com',       5604.31, 260.00),
  ('A-1011', 'Sam Whitlock',     'swhitlock@example.org',           731.64, 110.55),
  ('A-1012', 'Odette Fournier',  'odette.fournier@example.com',    8920.75, 312.68),
  ('A-1013', 'Kwame Boateng',    'kwame.boateng@example.com',      1540.20, 135.00),
  ('A-1014', 'Siobhan O''Leary', 'siobhan.oleary@example.com',      289.94,  58.15),
  ('A-1015', 'Mateusz Wrona',    'mateusz.wrona@example.com',      6733.08, 274.90),
  ('A-1016', 'Leilani Kealoha',  'leilani.kealoha@example.com',     574.39,  75.00),
  ('A-1017', 'Harold Pruitt',    'harold.pruitt@example.com',      4018.62, 198.47),
  ('A-1018', 'Ximena Ibáñez',    'ximena.ibanez@example.com',       396.71,  66.00),
  ('A-1019', 'Farid Rahimi',     'farid.rahimi@example.com',      15260.44, 455.30),
  ('A-1020', 'Beatrix Lindqvist', 'beatrix.lindqvist@example.com', 1987.13, 160.00);

-- No rule counts from the dates below, so the scenarios do not age.
insert into loan_terms (account_id, purpose, apr, due_day)
select id, case when balance > 4000 then 'auto' else 'personal' end, case when balance > 4000 then 6.00 else 9.60 end, 15
from accounts;

insert into loan_applications (id, account_id, amount, status, next_step) values
  ('L-301', 'A-1009',  7500.00, 'needs_documents', 'Send your two latest pay stubs.'),
  ('L-302', 'A-1013', 18000.00, 'in_review',       'An underwriter will decide within three business days.');

insert into arrears (account_id, past_due, days_late) values
  ('A-1008', 356.70, 41),
  ('A-1012', 938.04, 73),
  ('A-1015', 549.80, 38),
  ('A-1017', 198.47, 12);

insert into funding_sources (id, account_id, label, verified) values
  ('F-11', 'A-1001', 'Alder Creek checking ending 2210', true),
  ('F-12', 'A-1002', 'Alder Creek checking ending 8841', true),
  ('F-13', 'A-1003', 'Alder Creek savings ending 5073',  true),
  ('F-14', 'A-1004', 'Alder Creek checking ending 6619', true),
  ('F-15', 'A-1016', 'Harbor Bank checking ending 3392', false),
  ('F-16', 'A-1020', 'Alder Creek checking ending 7458', true);

insert into autopay (account_id, source_id, amount, day) values
  ('A-1002', 'F-12', 215.40, 12),
  ('A-1020', 'F-16', 160.00, 10);

insert into cards (id, account_id, last_four, frozen) values
  ('C-21', 'A-1001', '4417', false),
  ('C-22', 'A-1006', '9052', false),
  ('C-23', 'A-1009', '0386', false),
  ('C-24', 'A-1014', '7731', false),
  ('C-25', 'A-1018', '2648', false),
  ('C-26', 'A-1019', '5190', true),
  ('C-27', 'A-1011', '8804', false);

insert into card_charges (id, card_id, merchant, amount, status, made_on) values
  ('T-501', 'C-21', 'Fernhill Grocers',        64.28, 'posted',  '2026-03-02'),
  ('T-502', 'C-21', 'Fernhill Grocers',        64.28, 'posted',  '2026-03-02'),
  ('T-503', 'C-22', 'Oakline Furniture',     1249.00, 'posted',  '2026-02-11'),
  ('T-504', 'C-23', 'Copper Kettle Diner',     83.00, 'posted',  '2026-03-05'),
  ('T-505', 'C-23', 'Lakeview Inn',           150.00, 'pending', '2026-03-09'),
  ('T-506', 'C-24', 'Brightwire Electronics', 712.99, 'pending', '2026-03-09'),
  ('T-507', 'C-25', 'Tranvía Tours Lisboa',    96.40, 'pending', '2026-03-08'),
  ('T-508', 'C-27', 'QP Digital Services',     49.00, 'pending', '2026-03-09');

insert into fraud_alerts (charge_id) values ('T-506'), ('T-507'), ('T-508');

insert into fee_schedule (code, amount, rule) values
  ('late_payment',     20.00, 'A payment arrives more than 10 days after it is due.'),
  ('returned_payment', 35.00, 'The member''s bank sends a payment back unpaid.'),
  ('paper_statement',   3.00, 'Each statement sent by mail. Online statements are free.'),
  ('early_payoff',      0.00, 'Paying a loan off early is free.');

insert into fees (id, account_id, code, amount, charged_on, detail) values
  ('E-71', 'A-1002', 'late_payment',     20.00, '2026-02-26', 'The payment due on February 15 arrived on February 27.'),
  ('E-72', 'A-1019', 'returned_payment', 35.00, '2026-02-18', 'Check 1182 came back unpaid.'),
  ('E-73', 'A-1017', 'paper_statement',   2.00, '2025-11-30', 'November statement, at the 2025 price.');

insert into branches (name, address, weekdays, saturday, notice) values
  ('Downtown',  '14 Mill Street',    '9:00 am to 5:30 pm', '9:00 am to 1:00 pm',  null),
  ('Northgate', '880 Quarry Road',   '8:30 am to 6:00 pm', null,                  null),
  ('Riverside', '3 Ferryman''s Walk', '9:00 am to 4:30 pm', '10:00 am to 2:00 pm', 'The lobby is closed for repairs. The drive-through is open.');
