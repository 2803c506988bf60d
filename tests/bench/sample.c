#include "tests/bench/sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/digest.h"
#include "base/text.h"

enum {
    /* The serial keeps its width, so that a write changes the text in place. */
    FIRST_SERIAL = 1000000,
    REVISION_DIGITS = 8,
};

/* In a template, ' is a quote and ` an escaped one. $ and a letter is something random: see fill.
 */
#define STATEMENT "{`Action`:[`$a`,`$a`,`$a`],`Effect`:`Allow`,`Resource`:[`$Kkey/$u`,`$K$l`]}"
#define POLICY "'{`Statement`:[" STATEMENT "," STATEMENT "],`Version`:`2012-10-17`}'"
#define RULE                                                                                       \
    "{'cidr_blocks':['$i/32'],'description':'$w','from_port':443,'ipv6_cidr_blocks':[],"           \
    "'prefix_list_ids':[],'protocol':'tcp','security_groups':['$g'],'self':false,'to_port':443}"

static const struct {
    const char *type;
    const char *attributes;
} kinds[] = {
    {"aws_instance",
     "'ami':'ami-0$h','arn':'arn:aws:ec2:$r:instance/i-0$H','associate_public_ip_address':false,"
     "'availability_zone':'eu-west-1a','disable_api_termination':false,'ebs_block_device':[],"
     "'ebs_optimized':true,'hibernation':false,'iam_instance_profile':'$l','id':'i-0$H',"
     "'instance_state':'running','instance_type':'m6i.large','ipv6_addresses':[],"
     "'launch_template':[],'metadata_options':[{'http_endpoint':'enabled',"
     "'http_put_response_hop_limit':2,'http_tokens':'required'}],'monitoring':false,"
     "'private_dns':'ip-$i.eu-west-1.compute.internal','private_ip':'$i','root_block_device':[{"
     "'delete_on_termination':true,'device_name':'/dev/xvda','encrypted':true,'iops':3000,"
     "'kms_key_id':'$Kkey/$u','volume_id':'vol-0$h'}],'subnet_id':'$s','tenancy':'default',"
     "'user_data':'$h$h','vpc_security_group_ids':['$g','$g']"},
    {"aws_iam_role",
     "'arn':'arn:aws:iam:$r:role/$N','assume_role_policy':" POLICY ",'description':'',"
     "'force_detach_policies':false,'id':'$N','inline_policy':[{'name':'$l','policy':" POLICY "}],"
     "'max_session_duration':3600,'name':'$N','path':'/','unique_id':'AROA$h'"},
    {"aws_security_group", "'arn':'arn:aws:ec2:$r:security-group/sg-0$H','egress':[" RULE "],"
                           "'id':'sg-0$H','ingress':[" RULE "," RULE "],'name':'$N'"},
    {"aws_lambda_function",
     "'architectures':['arm64'],'arn':'arn:aws:lambda:$r:function:$N','environment':[{'variables':"
     "{'TOKEN':'$b','URL':'https://"
     "$l.example.com'}}],'function_name':'$N','handler':'main.handler',"
     "'id':'$N','memory_size':512,'role':'arn:aws:iam:$r:role/$l','runtime':'python3.12',"
     "'source_code_hash':'$b$h','timeout':30,'vpc_config':[{'security_group_ids':['$g'],"
     "'subnet_ids':['$s','$s','$s']}]"},
    {"aws_route53_record",
     "'alias':[],'fqdn':'$N.example.com','health_check_id':'','id':'Z$H_$N.example.com_A',"
     "'name':'$N','records':['$i'],'set_identifier':'','ttl':300,'type':'A','zone_id':'Z$H'"},
};

static const char *const words[] = {"api",    "web",   "billing", "auth",  "search",  "orders",
                                    "ingest", "etl",   "report",  "cache", "edge",    "admin",
                                    "users",  "media", "events",  "audit", "gateway", "worker"};
static const char *const actions[] = {"s3:GetObject",  "s3:PutObject",      "sqs:SendMessage",
                                      "kms:Decrypt",   "logs:PutLogEvents", "dynamodb:Query",
                                      "sts:AssumeRole"};

struct writer {
    struct sample *sample;
    int depth;
    bool in_string;
    struct buf name; /* $N and $H stay the same within a resource. */
    struct buf hex;
};

#define PICK(dice, list) ((list)[dice_between(dice, 0, COUNT_OF(list) - 1)])

static void add_random(struct buf *out, struct dice *dice, const char *alphabet, int count)
{
    for (int i = 0; i < count; i++) {
        buf_add_char(out, alphabet[dice_between(dice, 0, (int64_t)strlen(alphabet) - 1)]);
    }
}

static void add_hex(struct buf *out, struct dice *dice, int count)
{
    add_random(out, dice, "0123456789abcdef", count);
}

/* One of `choices` ids that many resources share. */
static void add_shared(struct buf *out, struct dice *dice, const char *prefix, int64_t choices)
{
    struct dice fixed = dice_seeded(choices, dice_between(dice, 1, choices));

    buf_add_text(out, prefix);
    add_hex(out, &fixed, 16);
}

static void add_label(struct buf *out, struct dice *dice)
{
    buf_printf(out, "prod-%s", PICK(dice, words));
    buf_printf(out, "-%s-", PICK(dice, words));
    add_hex(out, dice, 6);
}

static void fill(struct writer *writer, char letter)
{
    struct sample *sample = writer->sample;
    struct buf *out = &sample->text;
    struct dice *dice = &sample->dice;
    int64_t n = dice_between(dice, 0, 1 << 19);

    /* clang-format off */
    switch (letter) {
    case 'a': buf_add_text(out, PICK(dice, actions)); break;
    case 'b': add_random(out, dice, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 32); break;
    case 'g': add_shared(out, dice, "sg-0", 60); break;
    case 'h': add_hex(out, dice, 16); break;
    case 'H': buf_add(out, buf_span(&writer->hex)); break;
    case 'i': buf_printf(out, "10.%d.%d.%d", (int)(n >> 16), (int)(n >> 8 & 255), (int)(n & 255)); break;
    case 'K': buf_printf(out, "arn:aws:kms:eu-west-1:41820%d937465:", (int)(n % 3)); break;
    case 'l': add_label(out, dice); break;
    case 'N': buf_add(out, buf_span(&writer->name)); break;
    case 'r': buf_printf(out, "eu-west-1:41820%d937465", (int)(n % 3)); break;
    case 's': add_shared(out, dice, "subnet-0", 24); break;
    case 'u': add_hex(out, dice, 32); break;
    case 'w': buf_add_text(out, PICK(dice, words)); break;
    default:
        sample->revision_offsets = mem_resize(sample->revision_offsets, sample->resources + 1, sizeof(size_t));
        sample->revision_offsets[sample->resources++] = out->len;
        add_hex(out, dice, REVISION_DIGITS);
    }
    /* clang-format on */
}

static void new_line(struct writer *writer)
{
    buf_add(&writer->sample->text,
            span_slice(SPAN("\n                              "), 0, 1 + 2 * (size_t)writer->depth));
}

static void write_template(struct writer *writer, const char *template)
{
    struct buf *out = &writer->sample->text;

    for (const char *c = template; *c != '\0'; c++) {
        if (*c == '$') {
            fill(writer, *++c);
        } else if (*c == '\'' || *c == '`') {
            writer->in_string ^= *c == '\'';
            buf_add_text(out, *c == '`' ? "\\\"" : "\"");
        } else if (writer->in_string || strchr("{}[],:", *c) == NULL) {
            buf_add_char(out, *c);
        } else if ((*c == '[' && c[1] == ']') || (*c == '{' && c[1] == '}')) {
            buf_add(out, (struct span){c++, 2});
        } else if (*c == '}' || *c == ']') {
            writer->depth--;
            new_line(writer);
            buf_add_char(out, *c);
        } else if (*c == ':') {
            buf_add_text(out, ": ");
        } else {
            writer->depth += *c != ',';
            buf_add_char(out, *c);
            new_line(writer);
        }
    }
}

static void write_resource(struct writer *writer, bool first)
{
    struct dice *dice = &writer->sample->dice;
    size_t kind = first ? 0 : (size_t)dice_between(dice, 0, COUNT_OF(kinds) - 1);
    SCOPED_FREE char *template = mem_printf(
        "%s{'module':'module.%s','mode':'managed','type':'%s','name':'%s',"
        "'provider':'provider[`registry.terraform.io/hashicorp/aws`]','instances':[{"
        "'schema_version':1,'attributes':{%s,'tags':{'Name':'$N','Revision':'$R','Team':'$w'},"
        "'tags_all':{'ManagedBy':'terraform','Name':'$N','Team':'$w'}},'sensitive_attributes':[],"
        "'private':'eyJzY2hlbWFfdmVyc2lvbiI6IjEifQ==','dependencies':['module.$w.aws_iam_role.$w',"
        "'module.$w.aws_security_group.$w']}]}",
        first ? "" : ",", first ? "api" : "$w", kinds[kind].type, first ? "first" : "$N",
        kinds[kind].attributes);

    buf_truncate(&writer->name, 0);
    buf_truncate(&writer->hex, 0);
    add_label(&writer->name, dice);
    add_hex(&writer->hex, dice, 16);
    write_template(writer, template);
}

void sample_init(struct sample *sample, size_t bytes, int64_t seed)
{
    struct writer writer = {.sample = sample};

    *sample = (struct sample){.dice = dice_seeded(seed, 0), .serial = FIRST_SERIAL};
    write_template(&writer, "{'version':4,'terraform_version':'1.11.5','serial':");
    sample->serial_offset = sample->text.len;
    buf_printf(&sample->text, "%d", FIRST_SERIAL);
    write_template(&writer, ",'lineage':'$u','outputs':{},'resources':[");
    write_resource(&writer, true);
    snprintf(sample->first_id, sizeof(sample->first_id), "i-0%s", buf_text(&writer.hex));
    while (sample->text.len < bytes) {
        write_resource(&writer, false);
    }
    write_template(&writer, "],'check_results':null}\n");
    buf_release(&writer.name);
    buf_release(&writer.hex);
    sample_advance(sample);
}

void sample_release(struct sample *sample)
{
    buf_release(&sample->text);
    buf_release(&sample->md5);
    free(sample->revision_offsets);
    *sample = (struct sample){0};
}

void sample_advance(struct sample *sample)
{
    SCOPED_FREE char *serial = mem_printf("%" PRId64, ++sample->serial);
    SCOPED(buf) revision = {0};
    int64_t resource = dice_between(&sample->dice, 0, (int64_t)sample->resources - 1);

    memcpy(sample->text.data + sample->serial_offset, serial, strlen(serial));
    add_hex(&revision, &sample->dice, REVISION_DIGITS);
    memcpy(sample->text.data + sample->revision_offsets[resource], revision.data, revision.len);

    buf_truncate(&sample->md5, 0);
    md5_add_base64(&sample->md5, buf_span(&sample->text));
}
