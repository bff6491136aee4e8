import * as z from 'zod'

const TEXT_LIMIT_BYTES = 65_535

const text = z
  .string()
  .refine((value) => !value.includes('\0') && Buffer.byteLength(value) <= TEXT_LIMIT_BYTES, 'not an MQTT string')

/** What an MQTT message carries beside its topic, payload and QoS. Devices are sent it, so it is checked on the way in. */
export const mqttAttributesSchema = z.strictObject({
  retain: z.boolean().optional(),
  /** The publisher's session, where that has asked not to get its own messages. */
  from: z.string().max(64).optional(),
  expiresAtMs: z.number().optional(),
  utf8: z.boolean().optional(),
  contentType: text.optional(),
  responseTopic: text.refine((topic) => !/[+#]/.test(topic), 'a response topic has no wildcards').optional(),
  /** In base64. */
  correlationData: z
    .base64()
    .max((TEXT_LIMIT_BYTES / 3) * 4)
    .optional(),
  userProperties: z.array(z.tuple([text, text])).optional(),
})
export type MqttAttributes = z.infer<typeof mqttAttributesSchema>
