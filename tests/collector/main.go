// OpenTelemetry's Collector with its OTLP receiver, and an exporter that appends each sample that
// arrives to a file, as a line of JSON. All decoding is the Collector's own.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/debugexporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"go.opentelemetry.io/collector/exporter/xexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"
)

type stacksConfig struct {
	Path string `mapstructure:"path"`
}

type frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int64  `json:"line"`
	Binary   string `json:"binary"`
}

type sample struct {
	Profile  string         `json:"profile"`
	Time     uint64         `json:"time"`
	Duration uint64         `json:"duration"`
	Type     string         `json:"type"`
	Period   int64          `json:"period"`
	Labels   map[string]any `json:"labels"`
	Frames   []frame        `json:"frames"` // innermost first
	Values   []int64        `json:"values"`
}

func framesOf(tables pprofile.ProfilesDictionary, stack int32) (frames []frame) {
	text := func(index int32) string { return tables.StringTable().At(int(index)) }
	for _, index := range tables.StackTable().At(int(stack)).LocationIndices().All() {
		location := tables.LocationTable().At(int(index))
		binary := text(tables.MappingTable().At(int(location.MappingIndex())).FilenameStrindex())
		for _, line := range location.Lines().All() {
			function := tables.FunctionTable().At(int(line.FunctionIndex()))
			frames = append(frames, frame{text(function.NameStrindex()),
				text(function.FilenameStrindex()), line.Line(), binary})
		}
	}
	return frames
}

func encode(out *json.Encoder, tables pprofile.ProfilesDictionary, resource pprofile.ResourceProfiles,
	profile pprofile.Profile) error {
	text := func(index int32) string { return tables.StringTable().At(int(index)) }
	kind := text(profile.SampleType().TypeStrindex()) + "/" + text(profile.SampleType().UnitStrindex())
	for _, it := range profile.Samples().All() {
		labels := resource.Resource().Attributes().AsRaw()
		for _, index := range it.AttributeIndices().All() {
			attribute := tables.AttributeTable().At(int(index))
			labels[text(attribute.KeyStrindex())] = attribute.Value().AsRaw()
		}
		err := out.Encode(sample{profile.ProfileID().String(), uint64(profile.Time()),
			profile.DurationNano(), kind, profile.Period(), labels,
			framesOf(tables, it.StackIndex()), it.Values().AsRaw()})
		if err != nil {
			return err
		}
	}
	return nil
}

func newStacks(ctx context.Context, settings exporter.Settings, config component.Config) (xexporter.Profiles, error) {
	file, err := os.OpenFile(config.(*stacksConfig).Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return xexporterhelper.NewProfiles(ctx, settings, config, func(_ context.Context, all pprofile.Profiles) error {
		var lines bytes.Buffer
		for _, resource := range all.ResourceProfiles().All() {
			for _, scope := range resource.ScopeProfiles().All() {
				for _, profile := range scope.Profiles().All() {
					if err := encode(json.NewEncoder(&lines), all.Dictionary(), resource, profile); err != nil {
						return err
					}
				}
			}
		}
		_, err := file.Write(lines.Bytes())
		return err
	})
}

func factories() (otelcol.Factories, error) {
	otlp, debug := otlpreceiver.NewFactory(), debugexporter.NewFactory()
	stacks := xexporter.NewFactory(component.MustNewType("stacks"),
		func() component.Config { return &stacksConfig{} },
		xexporter.WithProfiles(newStacks, component.StabilityLevelDevelopment))
	return otelcol.Factories{
		Receivers: map[component.Type]receiver.Factory{otlp.Type(): otlp},
		Exporters: map[component.Type]exporter.Factory{stacks.Type(): stacks, debug.Type(): debug},
		Telemetry: otelconftelemetry.NewFactory(),
	}, nil
}

func main() {
	providers := []confmap.ProviderFactory{fileprovider.NewFactory(), envprovider.NewFactory()}
	err := otelcol.NewCommand(otelcol.CollectorSettings{
		BuildInfo: component.NewDefaultBuildInfo(),
		Factories: factories,
		ConfigProviderSettings: otelcol.ConfigProviderSettings{
			ResolverSettings: confmap.ResolverSettings{ProviderFactories: providers},
		},
	}).Execute()
	if err != nil {
		log.Fatal(err)
	}
}
