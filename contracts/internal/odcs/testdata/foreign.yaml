apiVersion: v3.1.0
kind: DataContract
id: sales
version: 2.0.0
status: active
schema:
  - name: Order
    physicalName: orders
    relationships:
      - {from: [Order.number, Order.buyer], to: [invoices.number, invoices.buyer]}
      - {from: Order.buyer, to: other.yaml#/schema/a/properties/b}
    quality:
      - {metric: rowCount, mustBeGreaterThan: 10}
      - {metric: duplicateValues, mustBe: 0, arguments: {properties: [number, buyer]}}
      - {type: sql, query: SELECT 1, mustBe: 1}
      - {type: custom, engine: soda, implementation: anything}
      - {type: custom, engine: weir, implementation: "{check: total > 0, action: hold}"}
      - {type: custom, engine: weir, implementation: {check: total > 0, acton: hold}}
    properties:
      - {name: number, physicalName: id, primaryKey: true, required: true, unique: false}
      - name: buyer
        relationships: [{to: schema/people/properties/key}]
        quality:
          - {metric: nullValues, mustBeLessThan: 1, unit: percent}
          - {metric: nullValues, mustBeLessThan: 1, severity: error, name: has a buyer}
      - name: total
        logicalType: number
        logicalTypeOptions: {minimum: 0.10, exclusiveMaximum: 12345678901234567890.12, multipleOf: 0.05}
      - name: code
        logicalType: string
        logicalTypeOptions: {maxLength: 8, pattern: "^(?!x)", format: uuid}
        quality:
          - {metric: invalidValues, mustBe: 0, arguments: {validValues: [a, null, "1"], ignoreCase: true}}
          - {metric: missingValues, mustBe: 0, arguments: {missingValues: [null, N/A]}}
      - name: address
        logicalType: object
        properties: [{name: zip, required: true}]
      - name: placed
        logicalType: timestamp
        logicalTypeOptions: {minimum: "2020-01-01 00:00:00", defaultTimezone: Europe/Berlin}
  - id: people
    name: customers
    physicalName: crm.people
    properties: [{id: key, name: id, required: true}]
slaProperties:
  - {property: latency, value: 1.5, unit: h, element: Order.placed}
  - {property: latency, value: 1, unit: m, element: Order.placed}
  - {property: latency, value: 1, unit: d, element: customers.seen}
  - {property: retention, value: 3, unit: y}
