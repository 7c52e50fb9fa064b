package coordinator

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir/weir/lake"
)

func withLake(warehouse, more string) string { return edited("./lake", warehouse+"\n  "+more) }

func TestTheCatalogIsAURLOrAMapping(t *testing.T) {
	secret := loaderWith(map[string]string{"PASSWORD": "a/b@c", "WHOLE": "postgres://u:p%2F@h/db"})
	for written, want := range map[string]lake.CatalogConfig{
		"tables.db":                     {URL: "/srv/weir/tables.db"},
		"${WHOLE}":                      {URL: "postgres://u:p%2F@h/db"},
		"postgres://u:${PASSWORD}@h/db": {URL: "postgres://u:a%2Fb%40c@h/db"},
		`{url: "mysql://u:${PASSWORD}@h/d", name: x}`: {URL: "mysql://u:a%2Fb%40c@h/d", Name: "x"},
		`{url: "https://h/a", token: "${PASSWORD}"}`:  {URL: "https://h/a", Token: "a/b@c"},
		"glue://": {URL: "glue://"},
	} {
		config, err := secret.parse([]byte(withLake("s3://bucket/a/", "catalog: "+written)))
		require.NoError(t, err, written)
		assert.Equal(t, want, config.Lake.Catalog)
		shown, err := json.Marshal(config.Lake)
		require.NoError(t, err)
		assert.Contains(t, string(shown), `"s3://bucket/a"`)
		assert.NotContains(t, string(shown), want.URL)
	}
}

func TestAMistypedURLIsNotTakenForAPath(t *testing.T) {
	for _, catalog := range []string{"postgres:/u:hunter2@h/db", "u:hunter2@tcp(h:3306)/db", "host=h password=hunter2", "sqlite:tables.db"} {
		_, err := parseFile(withLake("./lake", "catalog: "+catalog))
		require.ErrorContains(t, err, "Weir knows no such kind of catalog")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := parseFile(edited("./lake", "s3:/bucket/a"))
	require.ErrorContains(t, err, "neither a folder nor a URL")
}

func TestRefusalsOfTheLakeSection(t *testing.T) {
	const glue = "catalog: glue://"
	for want, text := range map[string]string{
		"line 2: a warehouse in an object store cannot hold the embedded catalog": edited("./lake", "s3://bucket"),
		"line 2: this does not name a bucket":                                     withLake("s3://key:hunter2@bucket", glue),
		"line 2: this does not name a container":                                  withLake("abfss://lake/a", glue),
		"line 2: the warehouse's prefix has a part that is empty":                 withLake("gs://bucket/a/../b", glue),
		"line 3: Weir knows no such kind of catalog":                              withLake("./lake", "catalog: jdbc:postgresql://h/db?password=hunter2"),
		"line 3: the catalog's URL is not valid, or names no database":            withLake("./lake", "catalog: postgres://u:${PASSWORD}@h"),
		"line 3: this is not the URL of a service":                                withLake("./lake", "catalog: https://u:${PASSWORD}@h"),
		"line 3: the catalog's URL ends in /v1":                                   withLake("./lake", "catalog: https://h/v1/"),
		"line 3: this does not name a Glue catalog":                               withLake("./lake", "catalog: glue://eu-west-1"),
		"line 3: the catalog is inside data_dir":                                  withLake("./lake", "catalog: state/catalog.db"),
		"line 5: token has no effect on this Glue catalog":                        withLake("./lake", "catalog:\n    url: glue://\n    token: ${PASSWORD}"),
		"line 3: the OAuth2 credentials are not complete":                         withLake("./lake", "catalog: {url: 'https://h', client_secret: hunter2}"),
		"line 3: the catalog has several ways to log in":                          withLake("./lake", "catalog: {url: 'https://h', token: hunter2, signing_name: glue}"),
		"line 4: this is not the URL of a service":                                withLake("./lake", "s3:\n    endpoint: minio:9000"),
		"line 3: the S3 credentials are not complete":                             withLake("./lake", "s3: {secret_access_key: hunter2}"),
		"line 3: kms_key has no effect by itself":                                 withLake("./lake", "s3: {kms_key: k}"),
		"line 3: there are several Azure credentials":                             withLake("./lake", "azure: {account_key: hunter2, sas_token: b}"),
	} {
		_, err := parseFile(text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
