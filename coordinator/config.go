package coordinator

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sort"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/cdc/rules"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/coordinator/internal/strictyaml"
	"github.com/weir/weir/lake"
)

const (
	defaultDataDir        = "./state"
	defaultListen         = "127.0.0.1:7420"
	defaultCommitInterval = 5 * time.Second
	defaultTakeoverAfter  = 15 * time.Minute
)

const nameRule = "use up to 63 lower-case letters, digits, - and _, starting with a letter or digit"

var pipelineName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// Config is a node's configuration file, with its defaults filled in, its variables expanded and
// its paths made absolute.
type Config struct {
	// DataDir holds the node's caches. The default is ./state.
	DataDir string `yaml:"data_dir"`
	// Listen is the address of the API. The default is 127.0.0.1:7420. Any but loopback needs tokens and TLS.
	Listen    string        `yaml:"listen"`
	API       API           `yaml:"api"`
	Offer     Offer         `yaml:"offer"`
	Cluster   ClusterConfig `yaml:"cluster"`
	Lake      lake.Config   `yaml:"lake"`
	Pipelines []Pipeline    `yaml:"pipelines"`
	// Alerts are no part of any version. A change takes a restart.
	Alerts []AlertEndpoint `yaml:"alerts"`

	// loader has read it, and reads the pipelines' other versions in the same way.
	loader loader
}

// Pipeline keeps the tables of its sources in the lake.
type Pipeline struct {
	Name string `yaml:"name"`
	// CommitInterval is how long changes gather before a commit. The default is 5s. A shorter one
	// gives fresher tables, and more files and snapshots.
	CommitInterval time.Duration `yaml:"commit_interval"`
	// TakeoverAfter is this node's lease: how long the log must stand still before a node of another
	// cluster takes the pipeline although this one still holds its lock. The default is 15m.
	TakeoverAfter time.Duration `yaml:"takeover_after"`
	Source        Source        `yaml:"source"`
	// Sources takes the place of Source where there are several, by name.
	Sources map[string]Source `yaml:"sources"`
	// Tasks is how many share the partitions of an append-only Kafka source. The default is 1.
	Tasks int `yaml:"tasks"`
	// Tables and MaskKey make a [rules.Config].
	Tables  []TableRule `yaml:"tables"`
	MaskKey string      `yaml:"mask_key"`
	// Derive makes tables of its other tables.
	Derive []stateful.Derive `yaml:"derive"`
	// Outputs send the tables' changes to Kafka.
	Outputs []output.Config `yaml:"outputs"`

	Contracts   Contracts        `yaml:"contracts"`
	DeadLetters DeadLetterPolicy `yaml:"dead_letters"`
	Verify      VerifySchedule   `yaml:"verify"`
	Maintenance Maintenance      `yaml:"maintenance"`

	spec json.RawMessage
	// file and written say where it was written. The file is empty for a version out of the log.
	file    string
	written strictyaml.Value
	// secrets has what the spec leaves out, as it was written.
	secrets secrets
	// sourceName is set where it stands for one of Sources, which is then its Source.
	sourceName string
	// onlyInLake says that the file has no pipeline of this name.
	onlyInLake bool
}

// LoadConfig reads and checks a configuration file. An error gives the file, the line and the
// remedy, and holds no secret.
func LoadConfig(path string) (*Config, error) {
	return loader{lookup: os.LookupEnv, withSources: true}.load(path)
}

// LoadConfigForReading is [LoadConfig] for those who only read the lake. It leaves each pipeline's
// Source and rules empty, and so needs none of the variables used there. [Run] refuses the result.
func LoadConfigForReading(path string) (*Config, error) {
	return loader{lookup: os.LookupEnv}.load(path)
}

type loader struct {
	// lake and dataDir are the file's, once they are settled.
	lake    lake.Config
	dataDir string

	lookup      func(variable string) (string, bool)
	withSources bool
	// withRules keeps the rules and steps, which withSources implies.
	withRules bool
	// path is the file's, as it was given. Relative paths start at its folder.
	path, folder string
}

func (l loader) load(path string) (*Config, error) {
	data, err := readConfigFile(path)
	if err != nil {
		return nil, err
	}
	l.path = path
	if l.folder, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	config, err := l.parse(data)
	if fault, ok := errors.AsType[*strictyaml.Error](err); ok {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("%s:%d: %s", path, fault.Line, fault.Cause), Remedy: fault.Remedy, Permanent: true}
	}
	return config, err
}

func readConfigFile(path string) (data []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, strictyaml.MaxBytes+1))
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, &cdc.Problem{Cause: "there is no file " + path, Remedy: "write one with `weir init`, or name yours with -c", Permanent: true, Err: err}
	case err != nil:
		return nil, &cdc.Problem{Cause: "cannot " + err.Error(), Remedy: "name a readable configuration file with -c", Permanent: true, Err: err}
	}
	return data, nil
}

func (l loader) parse(data []byte) (*Config, error) {
	config := &Config{DataDir: defaultDataDir, Listen: defaultListen, loader: l}
	file, err := strictyaml.Decode(data, config, l.expand)
	if err != nil {
		return nil, err
	}
	if err := l.settleFolders(config, file); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.settleCluster(config, file), l.settleAPI(config, file), l.settleOffer(config, file)); err != nil {
		return nil, err
	}
	l.lake, l.dataDir = config.Lake, config.DataDir
	config.loader = l
	if !l.withSources {
		config.Alerts = nil
	} else if err := checkAlerts(config.Alerts, file.Field("alerts")); err != nil {
		return nil, err
	}
	written := file.Field("pipelines")
	if len(config.Pipelines) == 0 && l.withSources && !config.clustered() {
		return nil, written.Refuse("there are no pipelines", "list at least one under pipelines, with a name and a source")
	}
	firstLines := map[string]int{}
	for i := range config.Pipelines {
		pipeline, name := &config.Pipelines[i], written.Item(i).Field("name")
		if first, taken := firstLines[pipeline.Name]; taken {
			return nil, name.Refuse(fmt.Sprintf("the pipeline on line %d is also named %q", first, pipeline.Name), "give each its own name")
		}
		firstLines[pipeline.Name], pipeline.file = name.Line, l.path
		if err := l.settlePipeline(pipeline, written.Item(i)); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func (l loader) expand(path, text string) (string, error) {
	if rest, named := strings.CutPrefix(path, "pipelines.sources."); named {
		path = "pipelines.source." + rest
	}
	switch {
	case !l.withSources && (strings.HasPrefix(path, "pipelines.source.") || strings.HasPrefix(path, "pipelines.tables.") && !l.withRules || path == "pipelines.mask_key"),
		!l.withSources && (strings.HasPrefix(path, "alerts.") || strings.HasPrefix(path, "pipelines.outputs.") || path == "pipelines.dead_letters.topic"):
		return "", strictyaml.Skip
	case !l.withSources && (strings.HasPrefix(path, "offer.") || strings.HasPrefix(path, "pipelines."+llmPath) || path == "pipelines."+embeddingPath):
		return "", strictyaml.Skip
	case !l.withSources && strings.HasPrefix(path, "api."):
		// A command that reads the lake needs none of it, and one that asks the node needs one token.
		if expanded, err := expandVariables(text, l.lookup); err == nil && strings.TrimSpace(expanded) != "" {
			return expanded, nil
		}
		return "", strictyaml.Skip
	case strings.HasPrefix(path, "pipelines.tables.steps."), strings.HasPrefix(path, "pipelines.derive."):
		return text, nil // A version's steps are the same wherever it runs.
	case path == "pipelines.source.mysql", path == "pipelines.source.servers.mysql",
		(path == "lake.catalog" || path == "lake.catalog.url") && strings.Contains(text, "://"):
		return expandURL(text, l.lookup)
	}
	return expandVariables(text, l.lookup)
}

func (l loader) settleFolders(config *Config, file strictyaml.Value) (err error) {
	dataDir, warehouse := file.Field("data_dir"), file.Field("lake").Field("warehouse")
	if warehouse.Written == nil {
		return warehouse.Refuse("lake.warehouse is missing", `add "warehouse: ./lake", indented under "lake:"`)
	}
	if err := l.settleLake(&config.Lake, file.Field("lake")); err != nil {
		return err
	}
	if config.DataDir, err = absolutePath(l.folder, config.DataDir); err != nil {
		return refuse(dataDir, err)
	}
	if config.Lake.Catalog.Embedded() && folderHolds(config.DataDir, config.Lake.Catalog.URL) {
		return file.Field("lake").Field("catalog").Refuse("the catalog is inside data_dir, which is a cache that people delete", "keep them apart")
	}
	if folderHolds(config.DataDir, config.Lake.Warehouse) {
		return warehouse.Refuse("the warehouse is inside data_dir, which is a cache that people delete", "keep them apart, as ./lake and ./state are")
	}
	return nil
}

func (l loader) settlePipeline(pipeline *Pipeline, written strictyaml.Value) (err error) {
	if pipeline.Name == "" {
		return written.Refuse("the pipeline has no name", `add one, such as "name: shop"`)
	}
	if !pipelineName.MatchString(pipeline.Name) {
		return written.Field("name").Refuse("this cannot be a pipeline's name", nameRule)
	}
	pipeline.CommitInterval = cmp.Or(pipeline.CommitInterval, defaultCommitInterval)
	pipeline.TakeoverAfter = cmp.Or(pipeline.TakeoverAfter, defaultTakeoverAfter)
	if err := cmp.Or(checkSourceNames(written), settleMaintenance(pipeline, written.Field("maintenance"))); err != nil {
		return err
	}
	pipeline.written, pipeline.secrets = written, secretsOf(written)
	switch {
	case l.withSources:
		err = cmp.Or(l.settleSources(pipeline, written), checkRules(pipeline.rules(), written), checkSchedule(pipeline, written.Field("verify")),
			pipeline.checkConcealedPaths(written.Field("tables")), pipeline.checkPolledCursor(written.Field("tables")),
			pipeline.checkLetterTopic(written.Field("dead_letters").Field("topic")))
	case l.withRules:
		pipeline.Source, pipeline.Sources = Source{}, nil
		err = checkRules(pipeline.keylessRules(), written)
	default:
		pipeline.Source, pipeline.Sources, pipeline.Tables = Source{}, nil, nil
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(checkStorage(pipeline, written.Field("tables")), pipeline.DeadLetters.check(written.Field("dead_letters")),
		pipeline.checkTasks(written.Field("tasks")), pipeline.checkDerive(written), l.settleOutputs(pipeline, written),
		pipeline.checkLearning(written), l.settleHealing(&pipeline.Contracts.Healing, written.Field("contracts"))); err != nil {
		return err
	}
	pipeline.spec, err = specOf(written)
	return err
}

// checkRules gives a fault the line of the first rule that brings it.
func checkRules(config rules.Config, pipeline strictyaml.Value) error {
	err := config.Validate()
	if err == nil {
		return nil
	}
	count := sort.Search(len(config.Tables), func(count int) bool {
		earlier := rules.Config{MaskKey: config.MaskKey, Tables: config.Tables[:count]}.Validate()
		return earlier != nil && earlier.Error() == err.Error()
	})
	if count == 0 {
		return refuse(pipeline.Field("mask_key"), err)
	}
	return refuse(pipeline.Field("tables").Item(count-1), err)
}

// refuse gives another package's complaint the line of the value that it is about.
func refuse(value strictyaml.Value, err error) error {
	if problem, ok := errors.AsType[*cdc.Problem](err); ok {
		return value.Refuse(problem.Cause, problem.Remedy)
	}
	return value.Refuse(err.Error(), "")
}
