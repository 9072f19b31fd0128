  if tg_op = 'UPDATE' then
    insert into :journal as entry (op, relid, old, new, tid) values
      ('U', tg_relid, textin(record_out(old)), textin(record_out(new)), new.ctid):returning;
  elsif tg_op = 'INSERT' then
    insert into :journal as entry (op, relid, new, tid, statement) values
      ('I', tg_relid, textin(record_out(new)), new.ctid, new.cmin):returning;
  elsif tg_op = 'DELETE' then
    insert into :journal as entry (op, relid, old, statement) values
      ('D', tg_relid, textin(record_out(old)), old.cmax):returning;
  end if;
