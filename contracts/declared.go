package contracts

import (
	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/declared"
	"github.com/weir/weir/contracts/internal/odcs"
)

// The parts of a declared contract, as a pipeline's file has them.
type (
	// Config is what stands under a table rule's contract. Its Validate needs no schema.
	Config = declared.Config
	// Rule is one demand on a table, with an action.
	Rule = declared.Rule
	// RangeRule bounds a number or a time.
	RangeRule = declared.Range
	// SetRule lists all that a column may hold.
	SetRule = declared.Set
	// PatternRule says what a string looks like.
	PatternRule = declared.Pattern
	// ReferenceRule is a foreign key.
	ReferenceRule = declared.Reference
	// FreshnessRule bounds the age of a table's newest row.
	FreshnessRule = declared.Freshness
	// Action is what a broken rule leads to.
	Action = declared.Action
	// Fault is a mistake in a rule, which is at rules[Rule].Key.Entry in the file.
	Fault = declared.Fault //nolint:errname // It is named as its counterpart in package steps is.
)

// The actions.
const (
	// Warn reports the rows, and lets them pass.
	Warn = declared.Warn
	// Quarantine keeps the rows out of the table.
	Quarantine = declared.Quarantine
	// Hold keeps the table from being published.
	Hold = declared.Hold
)

// What it takes to apply a declared contract.
type (
	// Declared is rules bound to a schema.
	Declared = declared.Contract
	// Names keeps a contract's names on their columns when the source renames those.
	Names = declared.Names
	// Verdict is what a declared contract says of a batch.
	Verdict = declared.Verdict
	// Violation is a broken rule, with its rows.
	Violation = declared.Violation
	// Index knows which rows hold the values that unique and reference rules look for.
	Index = declared.Index
	// Projection is the columns of a table that an Index keeps.
	Projection = declared.Projection
	// Newest is what freshness rules remember.
	Newest = declared.Newest
	// Omission is a part of a document that an import has not taken over.
	Omission = odcs.Omission
)

// The uses of a projection.
const (
	// ForUnique is read by a table's own unique rules.
	ForUnique = declared.ForUnique
	// ForOthers is read by the references of other tables.
	ForOthers = declared.ForOthers
)

// NewIndex returns an empty index, which keeps scratch files in a new folder of parent until it is closed.
func NewIndex(parent string) *Index { return declared.NewIndex(parent) }

// Declare binds a table's rules to its schema after the steps. schemas also has those of the tables that it refers to.
// names is nil, or the Names of the last binding of the same rules. A rule that does not suit the schemas is listed
// in Unfit, and judges nothing. The error is the [*Fault] of one that is not valid.
//
// The result only judges. Its caller has these duties:
//   - Bind again when any of those schemas changes.
//   - Give Check a table's batches in order, and then Apply them to the index. Each change is judged as the table is just
//     then, as a database's constraint is, so two rows that swap a unique value break the rule. Of two duplicates, the later does.
//   - Apply the changes of the tables that it refers to first, up to the end of the batch's last transaction.
//   - Leave out a quarantined after image, and still remove the row that it replaces, whether or not it has a before
//     image. Otherwise the old row would look current. Count the key as quarantined, and expect changes to rows that
//     the table lacks, as in a Sparse schema. Check assumes all this of the rows within a batch.
//   - While a table is being read, its rows come in no useful order, so judge references to it only once it is whole.
//     A reference is judged when its row is written: removing the row that it refers to is not noticed.
//   - Call Observe after Check, and Stale on a timer, since a table that has gone silent has no batches.
func Declare(config Config, table cdc.TableName, schemas map[cdc.TableName]*cdc.Schema, names Names) (*Declared, error) {
	return declared.CompileFitting(config, table, schemas, names)
}

// ExportODCS writes a table's rules in the Open Data Contract Standard 3.1, as YAML. version is the contract's own.
// An import gives the same rules, in another order and perhaps with names in the schema's case.
func ExportODCS(config Config, table cdc.TableName, schema *cdc.Schema, version string) ([]byte, error) {
	return odcs.Export(config, table, schema, version)
}

// ImportODCS reads a table's rules from the Open Data Contract Standard 3.0 or 3.1, and lists all that it leaves out,
// which the user has to be shown. A rule warns unless an export gave it another action. The rules are valid, but
// only [Declare] can tell whether they suit the table. Its error is a [*cdc.Problem].
func ImportODCS(document []byte, table cdc.TableName) (Config, []Omission, error) {
	return odcs.Import(document, table)
}
