package coordinator

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/stream"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/strictyaml"
)

// The levels of autonomy.
const (
	autonomyObserve = "observe"
	autonomyPropose = "propose"
	autonomyApply   = "apply"
)

const (
	llmPath       = "contracts.llm."
	embeddingPath = "contracts.embedding_model"
)

// Healing says what a pipeline does about a fault that it knows how to mend.
type Healing struct {
	// Autonomy is observe, propose or apply. The default is propose.
	Autonomy string `yaml:"autonomy"`
	// EmbeddingModel compares what names mean: a folder that starts with . or /, or OWNER/NAME[@REVISION] on Hugging Face.
	// There is none by default. It takes its size in memory while renames are being matched.
	EmbeddingModel string `yaml:"embedding_model"`
	// LLM is asked for a mapping when matching is not sure. There is none by default.
	LLM *contracts.ProposerConfig `yaml:"llm"`
}

func isFolder(model string) bool { return strings.HasPrefix(model, ".") || filepath.IsAbs(model) }

func (l loader) settleHealing(h *Healing, written strictyaml.Value) (err error) {
	switch model := h.EmbeddingModel; {
	case !slices.Contains([]string{"", autonomyObserve, autonomyPropose, autonomyApply}, h.Autonomy):
		return written.Field("autonomy").Refuse(fmt.Sprintf("%q is no level of autonomy", h.Autonomy), "write observe, propose or apply")
	case !l.withSources:
		h.EmbeddingModel, h.LLM = "", nil
	case isFolder(model):
		if h.EmbeddingModel, err = absolutePath(l.folder, model); err != nil {
			return refuse(written.Field("embedding_model"), err)
		}
	case model != "" && !contracts.IsModelName(model):
		return written.Field("embedding_model").Refuse("this is neither a folder nor a name on Hugging Face",
			"write sentence-transformers/all-MiniLM-L6-v2, or a folder such as ./model")
	}
	if h.LLM == nil {
		return nil
	}
	if problem, found := errors.AsType[*cdc.Problem](h.LLM.Validate()); found {
		return written.Field("llm").Refuse(problem.Cause, problem.Remedy)
	}
	return nil
}

// modelDestination is [destination] for the settings of models, or else empty.
func modelDestination(pipeline any, path string) string {
	switch {
	case path == llmPath+"url":
		return valuesAt(pipeline, llmPath+"send_values")
	case strings.HasPrefix(path, llmPath):
		return valuesAt(pipeline, llmPath+"url")
	case path == embeddingPath:
		return embeddingPath
	}
	return ""
}

// checkModelUse refuses an endpoint, a model or a folder that the node does not offer.
func (c *Config) checkModelUse(u use) error {
	if u.path != llmPath+"url" && u.path != embeddingPath {
		return nil
	}
	text, err := c.loader.expand("pipelines."+u.path, u.text)
	switch {
	case err != nil: // It is refused when the version is read.
	case u.path == embeddingPath && isFolder(text):
		if !c.offersPath(text) {
			return notOffered(u, "a path", "files")
		}
	case text != "" && !slices.Contains(c.Offer.Models, text):
		return notOffered(u, "a model", "models")
	}
	return nil
}

// streamConfig returns the source's, which lets records lack the fields that steps take from others.
func (p Pipeline) streamConfig() (stream.Config, error) {
	program, err := p.program()
	if err != nil {
		return stream.Config{}, err
	}
	into := func(table cdc.TableName) cdc.TableName {
		treatment, _ := p.keylessRules().Treatment(table) // The program has validated the rules.
		return treatment.Into
	}
	return p.Source.Stream.WithMoves(into, func(table cdc.TableName) []steps.Move {
		if program.Steps == nil {
			return nil
		}
		return steps.Moves(program.Steps(table))
	}), nil
}

// unbound returns the paths that any of its streams names as optional, or renames. It needs no source.
func (p Pipeline) unbound() (paths []string) {
	var entries []any
	for _, part := range p.parts() {
		own, _ := part.written.Field("source").Field("streams").Written.([]any)
		entries = append(entries, own...)
	}
	for _, entry := range entries {
		keys, _ := entry.(map[string]any)
		renamed, _ := keys["rename"].(map[string]any)
		paths = slices.AppendSeq(paths, maps.Keys(renamed))
		eachText("", keys["optional"], func(_, path string) { paths = append(paths, path) })
	}
	return paths
}

// checkMoves refuses a step that would fill a concealed column from a field that is not.
func (p Pipeline) checkMoves(written strictyaml.Value) error {
	for i, rule := range p.Tables {
		moves := rule.Steps[:countMoves(rule.Steps)]
		if len(moves) == 0 {
			continue
		}
		table, _ := cdc.ParseTableName(rule.Match) // A pattern's text stands for its tables.
		treatment, _ := p.keylessRules().Treatment(table)
		conceals, err := p.conceals(treatment.Into)
		if err != nil {
			return nil //nolint:nilerr // Rules that are not valid are refused by their own check.
		}
		for j, step := range moves {
			if old, fresh := bypassed(step, conceals); old != "" {
				return written.Item(i).Field("steps").Item(j).Refuse(fmt.Sprintf("%s is concealed, and this step fills it from %s, which is not", old, fresh),
					fmt.Sprintf("conceal both names, and put `rename: {%s: %s}` in the stream's entry in the place of the step", old, fresh))
			}
		}
	}
	return nil
}

// bypassed returns a concealed path that a step fills from one that is shown, if there is any.
func bypassed(step steps.Step, conceals func(column string) bool) (old, fresh string) {
	hidden := func(path string) bool {
		column, _, _ := strings.Cut(path, ".")
		return conceals(column)
	}
	links := steps.Moves([]steps.Step{{Mapped: step.Mapped}})
	for _, path := range slices.Sorted(maps.Keys(step.Moved)) {
		links = append(links, steps.Move{Old: []string{path}, New: []string{step.Moved[path]}})
	}
	for _, link := range links {
		to, from := slices.IndexFunc(link.Old, hidden), slices.IndexFunc(link.New, func(path string) bool { return !hidden(path) })
		if to >= 0 && from >= 0 {
			return link.Old[to], link.New[from]
		}
	}
	return "", ""
}

// checkModel looks for an embedding model's folder, which is otherwise first read when a field has been renamed.
func (h Healing) checkModel() []cdc.Finding {
	if !isFolder(h.EmbeddingModel) {
		return nil
	}
	if _, err := os.Stat(filepath.Join(h.EmbeddingModel, "model.safetensors")); err != nil {
		return []cdc.Finding{{
			Check: "model", Verdict: cdc.Warned, Detail: h.EmbeddingModel + " has no model.safetensors, so renames are matched without a model",
			Remedy: "correct contracts.embedding_model",
		}}
	}
	return nil
}

// conceals returns what says whether one of a table's rules hides a column.
func (p Pipeline) conceals(table cdc.TableName) (func(column string) bool, error) {
	applying, err := p.applying()
	if err != nil {
		return nil, err
	}
	own := Pipeline{}
	for _, place := range applying(table) {
		own.Tables = append(own.Tables, p.Tables[place])
	}
	return own.keylessRules().Conceals, nil
}
