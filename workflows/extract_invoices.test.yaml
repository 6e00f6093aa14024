- name: keeps a number's zeros, and leaves out an invoice whose number was made up
  mocks:
    files: {data: [a.txt, b.txt]}
    text: Acme invoice 007, 12.50 EUR
    rows[0]/fields: {data: {seller: Acme, number: "007", date: null, total: 12.5, currency: EUR}}
    rows[1]/fields: {data: {seller: Acme, number: "123", date: null, total: 12.5, currency: EUR}}
    save: {}
  expect:
    check:
      - result.extracted == 1 && result.failed.map(f, f.file) == ['b.txt']
      - calls.save[0].content == 'file,seller,number,date,total,currency\na.txt,Acme,007,,12.5,EUR\n'
      - size(calls['rows[1]/fields']) == 3

- name: asks no model when there are no files
  mocks:
    files: {data: []}
  expect:
    error: {code: stopped, message: No file matches}
