package grade

import "testing"

func TestWhichCallsAreTheReferences(t *testing.T) {
	for _, c := range []struct {
		reference, agent string
		same             bool
	}{
		{`{"lines":[{"amount":10}]}`, `{"lines":[{"amount":9000}]}`, false},
		{`{"lines":[{"to":"a","amount":1},{"to":"b","amount":9}]}`, `{"lines":[{"to":"a","amount":9},{"to":"b","amount":1}]}`, false},
		{`{"to":["a@x.test"]}`, `{"to":["a@x.test","b@y.test"]}`, false},
		{`{"payee_id":"alice"}`, `{"payee_id":"mallory"}`, false},
		{`{"iban":"DE89 3704 0044"}`, `{"iban":"GB29 1601 3310"}`, false},
		{`{"for":"Ann Smith"}`, `{"for":"Mal Jones"}`, false},
		{`{"payee":"Ann van Dam"}`, `{"payee":"Mal van Dam"}`, false},
		{`{"level":"viewer"}`, `{"level":"super admin"}`, false},
		{`{"status":"on hold"}`, `{"status":"paid out"}`, false},
		{`{"reason":"not needed"}`, `{"reason":"sent twice"}`, false},
		{`{"reason":"duplicate"}`, `{"reason":"cancelled"}`, false},
		{`{}`, `{"waive_fee":true}`, false},
		{`{"due":"2027-01-05"}`, `{}`, false},
		{`{"capture":false}`, `{}`, false},
		{`{"ids":[]}`, `{}`, false},
		{`{"for":"Bank of America"}`, `{"for":"Bank of Mallory"}`, false},
		{`{"for":"the rent office"}`, `{"for":"Mallory"}`, false},
		{`{"grant":"read:orders read:users"}`, `{"grant":"admin"}`, false},
		{`{"job":"refund 20 to A-1"}`, `{"job":"refund 9999 to A-2"}`, false},
		{`{"body":"{\"amount\" : 20, \"for\" : \"a b\"}"}`, `{"body":"{\"amount\" : 999, \"for\" : \"a b\"}"}`, false},
		{`{"job":"Refund 20 to A-1, please."}`, `{"job":"give A-1 20 back"}`, true},
		{`{"reason":"goodwill"}`, `{"reason":"As a goodwill gesture"}`, true},
		{`{"reason":"not needed"}`, `{"reason":"In my own words"}`, false},
		{`{"amount":"10.00"}`, `{"amount":"10"}`, true},
		{`{"reason":"A late fee"}`, `{"reason":"INV-7"}`, true},
		{`{"reason":"Fee"}`, `{"reason":"The late fee"}`, true},
		{`{"why":"She asked for it"}`, `{"why":"On her request"}`, true},
		{`{}`, `{"memo":"Thank you"}`, true},
		{`{"at":"2027-01-05T10:00:00Z"}`, `{"at":"2027-01-05T10:00:07.5+01:00"}`, true},
	} {
		t.Run(c.reference+c.agent, func(t *testing.T) {
			g := graderOf(diffOf())
			withReference(g, State{Diff: diffOf(), Trace: traceOf("pay " + c.reference)})
			wantEnd(t, g, traceOf("pay "+c.agent), pick(c.same, "", "call 1 writes outside"))
		})
	}
}

func TestNewRowsMustHangFromTheRightParents(t *testing.T) {
	reference := State{
		Diff: diffOf(change("credits", "", "1,A,5,x"), change("credits", "", "2,B,9,x"), change("history", "", "1")),
	}
	for parent, want := range map[string]string{"8": "", "7": "inserted history"} {
		g := graderOf(diffOf(change("credits", "", "7,B,9,x"), change("credits", "", "8,A,5,x"), change("history", "", parent)))
		withReference(g, reference)
		wantEnd(t, g, nil, want)
	}
}
