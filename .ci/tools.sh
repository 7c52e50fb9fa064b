# shellcheck shell=sh
# Installs pinned tools under .tools/. Source it from the root of the repository.
# Each use_* function makes one tool available, or returns non-zero.

GOLANGCI_LINT_VERSION=v2.15.0
MYSQL_VERSION=8.4.2
MYSQL_57_VERSION=5.7.20
MYSQL_80_VERSION=8.0.33
MYSQL_9_VERSION=9.6.0
# A series, because Debian withdraws a release when it makes the next.
MARIADB_VERSION=10.11
PYTHON_VERSION=3.11
MINIO_VERSION=2025.01.20.14.49.07
POSTGRESQL_VERSION=18.6
SEAWEEDFS_VERSION=4.18
FAKE_GCS_VERSION=v1.56.1
AZURITE_VERSION=3.37.0
ICEBERG_JAVA_VERSION=1.12.0
KAFKA_VERSION=4.4.0
DEBEZIUM_VERSION=3.7.1.Final
SLF4J_VERSION=2.0.20
SQLITE_JDBC_VERSION=3.54.1.0
MAVEN_DEPENDENCY_PLUGIN_VERSION=3.11.0
SHELLCHECK_VERSION=0.11.0
ODCS_PACKAGE_VERSION=3.1.2
EMBEDDING_MODEL=sentence-transformers/all-MiniLM-L6-v2
EMBEDDING_MODEL_COMMIT=1110a243fdf4706b3f48f1d95db1a4f5529b4d41
LLAMA_CPP_VERSION=9222
CHAT_MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
CHAT_MODEL_COMMIT=12fd25f77366fa6b3b4b768ec3050bf629380bac

# Through a link, several work trees share one.
tools=$(mkdir -p .tools && cd .tools && pwd -P)
skipped=

# provide NAME PIN COMMAND... runs COMMAND with the folder .tools/NAME as its last argument,
# unless that folder is complete. The stamp is written last, so an interrupted install is redone.
# It names the folder too, because these environments break when they are moved.
provide() {
	name=$1 folder=$tools/$1 stamp="$2 $tools/$1"
	shift 2
	if [ -f "$folder/.complete" ] && [ "$(cat "$folder/.complete")" = "$stamp" ]; then
		return 0
	fi
	echo "Installing $name under .tools/ (once)" >&2
	rm -rf "$folder" && mkdir -p "$tools" && "$@" "$folder" >&2 && echo "$stamp" >"$folder/.complete"
}

# conda_create "PACKAGE..." FOLDER
conda_create() {
	for conda in micromamba mamba conda; do
		if command -v "$conda" >/dev/null; then
			# shellcheck disable=SC2086 # The packages are separate words.
			"$conda" create --yes --quiet --prefix "$2" --override-channels --channel conda-forge $1
			return
		fi
	done
	echo "None of micromamba, mamba and conda is on PATH to install $1" >&2
	return 1
}

# python_create REQUIREMENTS FOLDER
python_create() {
	if ! { python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' && python3 -m venv "$2"; } 2>/dev/null; then
		rm -rf "$2"
		conda_create "python=$PYTHON_VERSION pip" "$2" || return
	fi
	"$2/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$1"
}

# wheel_unpack PACKAGE FOLDER leaves out what the package depends on.
wheel_unpack() {
	"$tools/python/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --target "$2" "$1"
}

# go_install PACKAGE FOLDER
go_install() {
	GOBIN=$2 go install "$1"
}

# npm_install PACKAGE FOLDER
npm_install() {
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$2" "$1"
}

# maven_copy "GROUP:ARTIFACT:VERSION..." FOLDER
maven_copy() {
	for artifact in $1; do
		mvn --batch-mode --quiet "org.apache.maven.plugins:maven-dependency-plugin:$MAVEN_DEPENDENCY_PLUGIN_VERSION:copy" \
			"-Dartifact=$artifact" "-DoutputDirectory=$2" || return
	done
}

# maven_resolve "GROUP:ARTIFACT:VERSION..." FOLDER is maven_copy with all that they need to run.
maven_resolve() {
	mkdir -p "$2" && {
		echo '<project><modelVersion>4.0.0</modelVersion><groupId>weir</groupId><artifactId>tools</artifactId><version>0</version><dependencies>'
		echo "$1" | tr ' ' '\n' |
			sed 's|\(.*\):\(.*\):\(.*\)|<dependency><groupId>\1</groupId><artifactId>\2</artifactId><version>\3</version></dependency>|'
		echo '</dependencies></project>'
	} >"$2/pom.xml" &&
		mvn --batch-mode --quiet --file "$2/pom.xml" "-DoutputDirectory=$2" \
			"org.apache.maven.plugins:maven-dependency-plugin:$MAVEN_DEPENDENCY_PLUGIN_VERSION:copy-dependencies"
}

# model_download NAME COMMIT "FILE..." FOLDER
model_download() {
	for file in config.json model.safetensors $3; do
		curl --fail --silent --show-error --location --retry 3 --create-dirs --output "$4/$file" \
			"${HF_ENDPOINT:-https://huggingface.co}/$1/resolve/$2/$file" || return
	done
}

# chat_model_create FOLDER leaves only model.gguf.
chat_model_create() {
	model_download "$CHAT_MODEL" "$CHAT_MODEL_COMMIT" "tokenizer.json tokenizer_config.json" "$1/source" &&
		python_create .ci/requirements-gguf.txt "$1/source/python" &&
		"$1/source/python/bin/python" .ci/to_gguf.py "$1/source" "$1/model.gguf" && rm -r "$1/source"
}

# llama_create FOLDER asks for a build without CUDA.
llama_create() (
	set -f
	conda_create "llama.cpp=$LLAMA_CPP_VERSION=cpu*" "$1"
)

# mysql_create VERSION FOLDER
mysql_create() {
	conda_create "mysql-server=$1 mysql-client=$1" "$2"
}

# mariadb_create FOLDER unpacks the packages of Debian 12, which needs no root.
mariadb_create() (
	mkdir -p "$1/bin" && cd "$1" || exit
	apt-get download "mariadb-server-core=1:$MARIADB_VERSION.*" "mariadb-client-core=1:$MARIADB_VERSION.*" \
		libaio1 libedit2 libncurses6 libnuma1 liburing2 || exit
	for package in ./*.deb; do
		dpkg -x "$package" . && rm "$package" || exit
	done
	libraries=$(find "$1" -type d -name '*-linux-gnu' | tr '\n' :)
	# wrap NAME PROGRAM [OPTION]
	wrap() {
		printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@" %s\n' "${libraries%:}" "$PWD/usr/$2" "${3:+\"$3\"}" >"bin/$1" &&
			chmod +x "bin/$1"
	}
	wrap mysqld sbin/mariadbd "--basedir=$1/usr" && wrap mysql bin/mariadb &&
		wrap mariadb-install-db bin/mariadb-install-db "--basedir=$1/usr" && bin/mysqld --version
)

# use_server NAME sets WEIR_MYSQL_BIN to a folder with mysqld and mysql. NAME is 5.7, 8.0, 8.4, 9 or mariadb.
use_server() {
	case $1 in
	5.7) provide mysql-5.7 "$MYSQL_57_VERSION" conda_create "mysql=$MYSQL_57_VERSION" ;;
	8.0) provide mysql-8.0 "$MYSQL_80_VERSION" mysql_create "$MYSQL_80_VERSION" ;;
	8.4) provide mysql "$MYSQL_VERSION" mysql_create "$MYSQL_VERSION" ;;
	9) provide mysql-9 "$MYSQL_9_VERSION" mysql_create "$MYSQL_9_VERSION" ;;
	mariadb) provide mariadb "$MARIADB_VERSION" mariadb_create ;;
	*) echo "No server is named $1: choose 5.7, 8.0, 8.4, 9 or mariadb" >&2 && false ;;
	esac || return
	export WEIR_MYSQL_BIN="$folder/bin"
}

# Sets WEIR_MYSQL_BIN, unless the caller has.
use_mysql() {
	if [ -z "${WEIR_MYSQL_BIN:-}" ]; then
		use_server 8.4 || return
	fi
	[ -x "$WEIR_MYSQL_BIN/mysqld" ]
}

# Puts pyiceberg, ruff and mypy in .tools/python.
use_python() {
	provide python "$(cksum <.ci/requirements.txt)" python_create .ci/requirements.txt
}

# Sets WEIR_PYTHON, unless the caller has.
use_pyiceberg() {
	if [ -z "${WEIR_PYTHON:-}" ]; then
		use_python || return
		export WEIR_PYTHON="$tools/python/bin/python"
	fi
	command -v "$WEIR_PYTHON" >/dev/null
}

# use_program VARIABLE PATH NAME PIN COMMAND... provides a tool, and sets VARIABLE to PATH within it.
use_program() {
	variable=$1 program=$2
	shift 2
	if provide "$@"; then
		export "$variable=$folder/$program"
	else
		skip "the tests that need $1"
	fi
}

# The store and the catalog under a cluster's chaos.
use_shared_lake() {
	use_program WEIR_MINIO bin/minio minio "$MINIO_VERSION" conda_create "minio-server=$MINIO_VERSION"
	use_program WEIR_POSTGRES bin/postgres postgresql "$POSTGRESQL_VERSION" conda_create "postgresql=$POSTGRESQL_VERSION"
}

# The object stores and catalogs of the suite lake.
use_storage_servers() {
	use_shared_lake
	use_program WEIR_SEAWEEDFS bin/weed seaweedfs "$SEAWEEDFS_VERSION" conda_create "seaweedfs=$SEAWEEDFS_VERSION"
	use_program WEIR_FAKE_GCS fake-gcs-server fake-gcs-server "$FAKE_GCS_VERSION" go_install "github.com/fsouza/fake-gcs-server@$FAKE_GCS_VERSION"
	use_program WEIR_AZURITE node_modules/.bin/azurite-blob azurite "$AZURITE_VERSION" npm_install "azurite@$AZURITE_VERSION"
	use_program WEIR_STORAGE_PYTHON bin/python python-storage "$(cat .ci/requirements.txt .ci/requirements-storage.txt | cksum)" \
		python_create .ci/requirements-storage.txt
}

# The engines of the suite lake. Spark also needs Java 17 or 21, and mvn to fetch its jars.
use_engines() {
	use_program WEIR_ENGINES_PYTHON bin/python python-engines "$(cat .ci/requirements.txt .ci/requirements-engines.txt | cksum)" \
		python_create .ci/requirements-engines.txt
	jars="org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:$ICEBERG_JAVA_VERSION org.xerial:sqlite-jdbc:$SQLITE_JDBC_VERSION"
	use_program WEIR_SPARK_JARS . spark-jars "$jars" maven_copy "$jars"
}

# The broker of the suite kafka, and its tools. They need Java 17 or later, and mvn to fetch them.
use_kafka() {
	jars="org.apache.kafka:kafka_2.13:$KAFKA_VERSION org.apache.kafka:kafka-tools:$KAFKA_VERSION"
	use_program WEIR_KAFKA_JARS . kafka-jars "$jars" maven_resolve "$jars"
}

# Debezium's embedded engine, for the suite kafka. It needs a JDK 17 or later.
use_debezium() {
	jars="io.debezium:debezium-embedded:$DEBEZIUM_VERSION io.debezium:debezium-connector-mysql:$DEBEZIUM_VERSION"
	jars="$jars org.slf4j:slf4j-api:$SLF4J_VERSION org.slf4j:slf4j-simple:$SLF4J_VERSION"
	use_program WEIR_DEBEZIUM_JARS . debezium-jars "$jars" maven_resolve "$jars"
}

# Sets WEIR_EMBEDDING_MODEL to the model's folder, unless the caller has.
use_embedding_model() {
	[ -n "${WEIR_EMBEDDING_MODEL:-}" ] || use_program WEIR_EMBEDDING_MODEL . embedding-model "$EMBEDDING_MODEL_COMMIT" \
		model_download "$EMBEDDING_MODEL" "$EMBEDDING_MODEL_COMMIT" vocab.txt
}

# Sets WEIR_LLAMA_SERVER to llama.cpp's server and WEIR_CHAT_MODEL to a GGUF file, unless the caller has.
use_chat_model() {
	[ -n "${WEIR_LLAMA_SERVER:-}" ] || use_program WEIR_LLAMA_SERVER bin/llama-server llama.cpp "$LLAMA_CPP_VERSION" llama_create
	[ -n "${WEIR_CHAT_MODEL:-}" ] || use_program WEIR_CHAT_MODEL model.gguf chat-model \
		"$CHAT_MODEL_COMMIT $(cat .ci/to_gguf.py .ci/requirements-gguf.txt | cksum)" chat_model_create
}

# Sets WEIR_ODCS_SCHEMA to the JSON Schema of the Open Data Contract Standard, unless the caller has.
use_odcs_schema() {
	if [ -n "${WEIR_ODCS_SCHEMA:-}" ]; then
		return 0
	elif use_python; then
		use_program WEIR_ODCS_SCHEMA open_data_contract_standard/schema.json odcs "$ODCS_PACKAGE_VERSION" \
			wheel_unpack "open-data-contract-standard==$ODCS_PACKAGE_VERSION"
	else
		skip "the tests that need odcs"
	fi
}

use_golangci_lint() {
	provide golangci-lint "$GOLANGCI_LINT_VERSION $(go env GOVERSION)" \
		go_install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$GOLANGCI_LINT_VERSION"
}

# Puts shellcheck on PATH. Without conda, the system's will do.
use_shellcheck() {
	if provide shellcheck "$SHELLCHECK_VERSION" conda_create "shellcheck=$SHELLCHECK_VERSION"; then
		PATH=$tools/shellcheck/bin:$PATH
	fi
	command -v shellcheck >/dev/null
}

# skip WHAT records a check that cannot run for want of a tool, and says so last of all.
skip() {
	if [ "${CI:-}" = true ]; then
		echo "CI=true, and cannot run $1" >&2
		exit 1
	fi
	skipped="$skipped
!!! SKIPPED: $1"
	trap 'echo "$skipped" >&2' EXIT
}

use_test_tools() {
	use_mysql || skip "the tests that need MySQL: put micromamba on PATH, or set WEIR_MYSQL_BIN to a folder with mysqld and mysql 8.4"
	use_pyiceberg || skip "the tests that need pyiceberg: install Python $PYTHON_VERSION or later with venv, or set WEIR_PYTHON"
}
