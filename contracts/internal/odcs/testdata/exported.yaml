apiVersion: v3.1.0
kind: DataContract
id: shop.orders
version: "1"
status: active
schema:
  - name: orders
    physicalName: shop.orders
    logicalType: object
    physicalType: table
    properties:
      - name: id
        logicalType: integer
        physicalType: long
        primaryKey: true
        primaryKeyPosition: 1
        required: true
        quality:
          - metric: nullValues
            mustBe: 0
            severity: warning
        logicalTypeOptions:
          exclusiveMinimum: 0
        customProperties:
          - property: weir
            value:
              action: hold
      - name: note
        logicalType: string
        physicalType: string
        quality:
          - metric: invalidValues
            arguments:
              validValues: ["no", "1"]
            mustBe: 0
            severity: error
            customProperties:
              - property: weir
                value:
                  action: quarantine
    relationships:
      - type: foreignKey
        from: [orders.id]
        to: [people.key]
    quality:
      - type: custom
        engine: weir
        implementation:
          check: "id < 10"
  - name: people
    physicalName: crm.people
    logicalType: object
    physicalType: table
    properties:
      - name: key
slaProperties:
  - id: rule-5
    property: latency
    value: 90
    unit: min
    element: orders
