#!/usr/bin/env bats
# What is secret stays out of a remote run's log, its saved plan, diff and search.
# for-each: CLIENT=tofu,terraform

load support/e2e
load support/runs

@test "marked values and sensitive variables, also purged ones, show nowhere but in the state" {
    tfledger key new keys
    runs_start main --key-file keys
    agent_start
    cloud_stack_write app cloud 'name = "app"'
    cat >app/more.tf <<'END'
variable "key" { default = "none" }
resource "random_string" "s" {
  length  = 20
  special = false
}
resource "terraform_data" "copy" { input = { (var.key) = "is ${var.key}", json = jsonencode([var.key]) } }
resource "terraform_data" "each" { for_each = toset([var.key]) }
output "s" {
  value     = random_string.s.result
  sensitive = true
}
output "url" { value = "db://${random_string.s.result}" }
END
    tf app init >/dev/null
    tfledger workspace set acme/app --yes --sensitive --var 'key=hush<"first'
    run -0 tf app apply -auto-approve
    assert_contains "$output" 'url = "db://***"'
    assert_lacks "$output" hush
    local made
    made=$(tfledger show acme/app | jq -r .outputs.s.value)
    assert_equal "${#made}" 20

    tfledger workspace set acme/app --yes --sensitive --var key=hush-second
    run -0 tfledger workspace purge acme/app --yes --reason rotated
    assert_contains "$output" 'Run 1 planned with one'
    run -0 tf app plan -out=saved -replace=random_string.s
    assert_contains "$output" 'terraform_data.each["***"] will be destroyed'
    local shown=$output
    run -0 tf app show saved
    assert_contains "$output" 'terraform_data.each["(sensitive key'
    assert_contains "$output" 'terraform_data.copy will be updated'
    shown+=$output

    tfledger workspace set acme/app --yes --remove-var key
    run -0 tf app plan
    shown+=$output$(tfledger diff acme/app 0 --values)$(tfledger search random_string --json)
    shown+=$(tfledger search terraform_data --json)$(tfledger blame acme/app terraform_data.each)
    assert_lacks "$shown" hush
    assert_lacks "$shown" "$made"
    assert_contains "$(tfledger show acme/app)" hush
}
