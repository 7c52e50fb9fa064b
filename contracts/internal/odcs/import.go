package odcs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/declared"
)

// Omission is a part of a document that an import has not taken over.
type Omission struct {
	// Path is as in schema[0].properties[2].quality[0], and Line counts from 1.
	Path string `json:"path"`
	Line int    `json:"line"`
	// Reason says why, and what to do if anything can be done.
	Reason string `json:"reason"`
	// Promise says that it is something about the table's rows that will not be checked. Otherwise it only describes.
	Promise bool `json:"promise"`
}

// descriptive lists the keys that promise nothing about rows, or that the source decides.
var descriptive = strings.Fields(`id name version status tenant tags servers dataProduct description domain support price team roles
	authoritativeDefinitions customProperties contractCreatedTs businessName businessImpact dataGranularityDescription logicalType
	physicalType physicalName primaryKeyPosition partitioned partitionKeyPosition classification encryptedName examples dimension
	transformSourceObjects transformLogic transformDescription criticalDataElement method schedule scheduler driver slaDefaultElement`)

// importer notes each node that it has understood, so that whatever is left can be reported.
type importer struct {
	table        cdc.TableName
	root, object *yaml.Node
	rules        []declared.Rule
	// read holds the nodes that are accounted for as a whole, and opened those whose parts have to be.
	read, opened map[*yaml.Node]bool
	refused      map[*yaml.Node]Omission
}

// Import reads the rules of one table from YAML or JSON. Its error is a [*cdc.Problem].
func Import(document []byte, table cdc.TableName) (declared.Config, []Omission, error) {
	root, err := parse(document)
	if err != nil {
		return declared.Config{}, nil, &cdc.Problem{Cause: "the contract cannot be read: " + err.Error(),
			Remedy: "give one document of the Open Data Contract Standard 3.0 or 3.1", Permanent: true, Err: err}
	}
	m := importer{table: table, root: root, read: map[*yaml.Node]bool{}, opened: map[*yaml.Node]bool{root: true}, refused: map[*yaml.Node]Omission{}}
	m.take(root, "kind")
	m.take(root, "apiVersion")
	if err := m.choose(); err != nil {
		return declared.Config{}, nil, err
	}
	for _, check := range m.open(m.object, "quality") {
		m.quality(check, "")
	}
	for _, relationship := range m.open(m.object, "relationships") {
		m.relationship(relationship, "")
	}
	for _, property := range m.open(m.object, "properties") {
		m.property(property)
	}
	for _, agreement := range m.open(root, "slaProperties") {
		m.agreement(agreement)
	}
	return declared.Config{Rules: m.rules}, m.omissions(nil, root, "", ""), nil
}

func parse(document []byte) (*yaml.Node, error) {
	if len(document) > maxBytes {
		return nil, errors.New("it is larger than 16 MiB")
	}
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(document))
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) || err == nil && len(first.Content) == 0 {
		return nil, errors.New("it is empty")
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the first document")
	}
	budget := maxNodes
	root, err := expand(first.Content[0], 0, &budget)
	if err != nil {
		return nil, err
	}
	if textOf(get(root, "kind")) != "DataContract" {
		return nil, errors.New("its kind is not DataContract")
	}
	if version := textOf(get(root, "apiVersion")); !strings.HasPrefix(version, "v3.0.") && !strings.HasPrefix(version, "v3.1.") {
		return nil, fmt.Errorf("its apiVersion is %.20q", version)
	}
	return root, nil
}

// physical returns what the store calls an object or a property.
func physical(node *yaml.Node) string {
	return cmp.Or(textOf(get(node, "physicalName")), textOf(get(node, "name")))
}

// tableOf takes an object without a namespace to be in that of the imported table.
func (m *importer) tableOf(object *yaml.Node) cdc.TableName {
	if object == m.object {
		return m.table
	}
	if table, err := cdc.ParseTableName(physical(object)); err == nil {
		return table
	}
	return cdc.TableName{Namespace: m.table.Namespace, Name: physical(object)}
}

// choose finds the object that is the table: by its physical name, by its name, or as the only one.
func (m *importer) choose() error {
	objects := m.open(m.root, "schema")
	if len(objects) == 0 {
		return &cdc.Problem{Cause: "the contract describes no table", Remedy: "give one with an object under schema", Permanent: true}
	}
	at := slices.IndexFunc(objects, func(object *yaml.Node) bool { return m.tableOf(object) == m.table })
	if at < 0 {
		at = slices.Index(objects, named(get(m.root, "schema"), m.table.Name))
	}
	if at < 0 && len(objects) != 1 {
		return &cdc.Problem{Cause: fmt.Sprintf("none of the contract's %d objects is %s", len(objects), m.table),
			Remedy: "give the one that is meant the physicalName " + m.table.String(), Permanent: true}
	}
	m.object = objects[max(at, 0)]
	for _, object := range objects {
		if object != m.object {
			m.refused[object] = Omission{Reason: "it is another table, whose rules are imported apart"}
		}
	}
	m.take(m.object, "name")
	m.take(m.object, "physicalName")
	return nil
}

// take returns the scalar under a key. Anything else there stays unread.
func (m *importer) take(node *yaml.Node, key string) string {
	value := get(node, key)
	if isScalar(value) {
		m.read[value] = true
	}
	return textOf(value)
}

// open returns the mappings in the list under a key.
func (m *importer) open(node *yaml.Node, key string) (items []*yaml.Node) {
	for _, item := range itemsOf(get(node, key)) {
		m.opened[get(node, key)] = true
		if item.Kind == yaml.MappingNode {
			m.opened[item], items = true, append(items, item)
		}
	}
	return items
}

func (m *importer) refuse(node *yaml.Node, format string, args ...any) {
	m.refused[node] = Omission{Reason: fmt.Sprintf(format, args...), Promise: true}
}

// add keeps a rule that was made of a node, if it is valid.
func (m *importer) add(from *yaml.Node, rule declared.Rule) {
	if fault, bad := errors.AsType[*declared.Fault](declared.Config{Rules: []declared.Rule{rule}}.Validate()); bad {
		m.refuse(from, "%s; %s", fault.Cause, fault.Remedy)
	} else if len(m.rules) == declared.MaxRules {
		m.refuse(from, "a contract has at most %d rules", declared.MaxRules)
	} else {
		m.rules = append(m.rules, rule)
	}
}

// marked returns a rule with the name and the action that an export has noted on a node.
func (m *importer) marked(node *yaml.Node, id string) (rule declared.Rule) {
	list := get(node, "customProperties")
	for _, custom := range itemsOf(list) {
		if value := get(custom, "value"); textOf(get(custom, "property")) == engine && textOf(get(custom, "id")) == id && value != nil {
			m.opened[list], m.opened[custom], m.opened[value] = true, true, value.Kind == yaml.MappingNode
			m.take(custom, "property")
			m.take(custom, "id")
			return declared.Rule{Name: m.take(value, "name"), Action: declared.Action(m.take(value, "action"))}
		}
	}
	return rule
}

// omissions appends what has not been understood of a node, which is under a key or in its list.
func (m *importer) omissions(all []Omission, node *yaml.Node, path, key string) []Omission {
	omission, refused := m.refused[node]
	switch {
	case refused:
	case m.read[node] || node.Kind != yaml.ScalarNode && len(node.Content) == 0 && !m.opened[node]:
		return all
	case m.opened[node] && node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			all = m.omissions(all, item, fmt.Sprintf("%s[%d]", path, i), key)
		}
		return all
	case m.opened[node]:
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i].Value
			all = m.omissions(all, node.Content[i+1], strings.TrimPrefix(path+"."+key, "."), key)
		}
		return all
	case slices.Contains(descriptive, key):
		omission.Reason = "it describes the data or its store, and is no rule"
	default:
		omission = Omission{Reason: "Weir has no such rule; a check in CEL may express it", Promise: true}
	}
	omission.Path, omission.Line = path, node.Line
	return append(all, omission)
}
