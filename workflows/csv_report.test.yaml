- name: totals each group and counts the cells that hold no number
  inputs: {file: sales.csv, group_by: region, sum: amount}
  mocks:
    table:
      text: |
        region,amount
        north,"$1,200.50"
        south,30
        north,99.50
        south,n/a
  expect:
    result:
      rows: 4
      not_numbers: 1
      total: 1330
      groups: 2
      top:
        - {group: north, rows: 2, total: 1300}
        - {group: south, rows: 1, total: 30}
      saved: null

- name: reads decimal commas, and saves every group however few it returns
  inputs: {file: sales.csv, group_by: city, sum: net, decimal_mark: ",", limit: 1, save_as: totals.csv}
  mocks:
    table: {text: "city;net\nBonn;2,5\nUlm;1.000,25\n"}
    save: {}
  expect:
    check:
      - "result.top == [{'group': 'Ulm', 'rows': 1, 'total': 1000.25}]"
      - result.saved == project.dir + '/totals.csv'
      - calls.save[0].content.contains('Bonn,1,2.5')

- name: stops at decimal commas that it was not told of
  inputs: {file: sales.csv, group_by: city, sum: net}
  mocks:
    table: {text: "city;net\nBonn;2,5\nUlm;7\n"}
  expect:
    error: {step: wrong_mark, message: decimal_mark}

- name: reads exponents, and each way of writing a negative number
  inputs: {file: sales.csv, group_by: region, sum: amount}
  mocks:
    table: {text: "region,amount\na,1.5E+03\na,($100)\na,20-\na,\u22123\na,E5\na,-\n"}
  expect:
    check: result.total == 1377 && result.not_numbers == 2

- name: lists the headings when given a wrong one
  inputs: {file: sales.csv, group_by: region, sum: price}
  mocks:
    table:
      data: [{region: north, amount: "1"}]
  expect:
    error: {step: cells, message: amount}
